#include "server/cli/profile_table.h"

#include <stdio.h>

#include "server/cli/client.h"
#include "server/profiles/formats/view.h"

#define NAME_COLUMNS 60

struct function {
    const char *title;
    const cJSON *frame; /* the one at which it had the most time of its own */
    double frame_weight;
    double self;
    double total;
    const cJSON *last_stack; /* so that a recursive function counts once in a stack */
};

static double number_of(const cJSON *object, const char *key)
{
    return strtod(member_text(object, key), NULL);
}

static const char *text_or_null(const cJSON *object, const char *key)
{
    return cJSON_GetStringValue(json_member(object, key));
}

/* Frames that differ only in their line or tier are one function. */
static struct function *function_of(struct intern_set *functions, const cJSON *frame)
{
    AUTO_BUFFER key = {0};
    frame_write_title(
        &key, &(struct stack_frame){.name = text_or_null(frame, "name"), .module = text_or_null(frame, "module")});
    buffer_printf(&key, "%c%s", '\0', member_text(frame, "module"));
    uint32_t number = intern_set_add(functions, key.bytes, key.length);
    struct function *function = intern_set_value(functions, number);
    function->title = intern_set_key(functions, number);
    function->frame = function->frame ? function->frame : frame;
    return function;
}

static void add_up(struct intern_set *functions, const cJSON *profile)
{
    ARRAY_OF(struct place {
        const cJSON *frame;
        struct function *function;
        double self;
    })
    places = {0};
    const cJSON *frame, *stack, *index;
    cJSON_ArrayForEach (frame, json_member(profile, "frames"))
        ARRAY_APPEND(&places, ((struct place){frame, function_of(functions, frame), 0}));
    cJSON_ArrayForEach (stack, json_member(profile, "stacks")) {
        double weight = number_of(stack, "weight_ns");
        cJSON_ArrayForEach (index, json_member(stack, "frames")) {
            if (!places.items || (size_t)index->valueint >= places.count)
                continue;
            struct place *place = &places.items[index->valueint];
            struct function *function = place->function;
            function->total += function->last_stack != stack ? weight : 0;
            function->last_stack = stack;
            function->self += index->next ? 0 : weight;
            place->self += index->next ? 0 : weight;
            if (place->self > function->frame_weight) {
                function->frame_weight = place->self;
                function->frame = place->frame;
            }
        }
    }
    free(places.items);
}

static int compare_functions(const void *a, const void *b)
{
    const struct function *first = a, *second = b;
    if (first->self != second->self)
        return first->self > second->self ? -1 : 1;
    if (first->total != second->total)
        return first->total > second->total ? -1 : 1;
    return strcmp(first->title, second->title);
}

static const char *base_name(const char *path)
{
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

static void print_row(const struct function *function, double whole, int width)
{
    const cJSON *frame = function->frame;
    AUTO_BUFFER place = {0};
    buffer_append_text(&place, base_name(member_text(frame, text_or_null(frame, "file") ? "file" : "module")));
    if (text_or_null(frame, "file") && number_of(frame, "line") > 0)
        buffer_printf(&place, ":%s", member_text(frame, "line"));
    if (text_or_null(frame, "tier"))
        buffer_printf(&place, "%s(%s)", place.length ? " " : "", member_text(frame, "tier"));
    printf("%6.1f%% %6.1f%%  ", 100 * function->self / whole, 100 * function->total / whole);
    print_safely(function->title, place.length ? width : 0);
    fputs(place.length ? "  " : "", stdout);
    print_safely(buffer_text(&place), 0);
    putchar('\n');
}

static void print_figures(const cJSON *profile)
{
    printf("%.0f samples, %.2f s of %s time at %.0f Hz", number_of(profile, "samples"),
           number_of(profile, "weight_ns") / SECOND, strcmp(member_text(profile, "mode"), "wall") == 0 ? "wall" : "CPU",
           number_of(profile, "frequency"));
    if (text_or_null(profile, "sampler")) {
        fputs(", by ", stdout);
        print_safely(member_text(profile, "sampler"), 0);
    }
    int tenths = (int)(1000 * cJSON_GetNumberValue(json_member(profile, "resolved_share")));
    printf("\n%.0f lost, %.0f truncated, %d.%d%% of frames resolved%s\n", number_of(profile, "lost"),
           number_of(profile, "truncated_samples"), tenths / 10, tenths % 10,
           cJSON_IsTrue(json_member(profile, "partial")) ? "; the profile is partial" : "");
}

void profile_print_table(const cJSON *profile, size_t most_rows)
{
    print_figures(profile);
    AUTO_INTERN_SET functions = {.value_bytes = sizeof(struct function)};
    add_up(&functions, profile);
    size_t count = intern_set_count(&functions);
    AUTO_FREE struct function *rows = allocate((count + 1) * sizeof *rows);
    for (uint32_t i = 0; i < count; i++)
        rows[i] = *(const struct function *)intern_set_value(&functions, i + 1);
    qsort(rows, count, sizeof *rows, compare_functions);
    count = MIN(count, most_rows);
    size_t width = strlen("FUNCTION");
    for (size_t i = 0; i < count; i++)
        width = MAX(width, MIN(strlen(rows[i].title), NAME_COLUMNS));
    if (count > 0)
        printf("\n%7s %7s  %-*s  %s\n", "SELF", "TOTAL", (int)width, "FUNCTION", "WHERE");
    for (size_t i = 0; i < count; i++)
        print_row(&rows[i], MAX(number_of(profile, "weight_ns"), 1), (int)width);
}
