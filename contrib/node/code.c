#include "code.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "builtins.h"
#include "lines.h"

struct watch {
    struct v8_isolate *isolate;
    struct ringside_code_heap *heap;
    struct builtins builtins;
    struct lines *lines;
    bool reports_original_builtins;
    struct watch *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct watch *watches;

/* For code that isolates share, which outlives any one of them. Made with the first watch. */
static struct ringside_code_heap *builtins_heap, *wasm_heap;

static struct watch **link_to(const struct v8_isolate *isolate)
{
    struct watch **link = &watches;
    while (*link && (*link)->isolate != isolate)
        link = &(*link)->next;
    return link;
}

/* The collector's threads call too, but only while the isolate's own thread waits for them, so the watch stays. */
static struct watch *find_watch(const struct v8_isolate *isolate)
{
    pthread_mutex_lock(&lock);
    struct watch *watch = *link_to(isolate);
    pthread_mutex_unlock(&lock);
    return watch;
}

static void add_builtin(const struct watch *watch, size_t offset, size_t size, const char *name)
{
    struct ringside_code_options options = {.size = sizeof options, .precompiled = 1};
    if (watch->reports_original_builtins)
        ringside_code_add_with(builtins_heap, RINGSIDE_CODE_HELPER, watch->builtins.original + offset, size, name,
                               &options);
    if (watch->builtins.copy)
        ringside_code_add_with(watch->heap, RINGSIDE_CODE_HELPER, watch->builtins.copy + offset, size, name, &options);
}

static void add_generated(const struct watch *watch, const struct v8_code_event *event, const struct code_name *name)
{
    struct ringside_code_options options = {
        .size = sizeof options,
        .tier = name->tier,
        .module = name->file[0] ? name->file : NULL,
        .method_id = name->function_id,
    };
    struct ringside_code_line *rows = lines_build(watch->lines, event, name, &options.line_count);
    options.lines = rows;
    ringside_code_add_with(event->code_type == V8_WASM_CODE ? wasm_heap : watch->heap, name->kind, event->start,
                           event->size, name->text, &options);
    free(rows);
}

static void code_added(const struct watch *watch, const struct v8_code_event *event)
{
    struct code_name name;
    code_name_parse(&name, event);
    size_t offset;
    if (event->code_type == V8_BYTECODE) {
        lines_remember_bytecode(watch->lines, event, &name);
    } else if (builtins_contain(&watch->builtins, event->start, &offset)) {
        /* V8 also lists a function that has no code of its own, at the builtin that stands in for it. */
        if (name.builtin)
            add_builtin(watch, offset, event->size, name.text);
    } else {
        add_generated(watch, event, &name);
    }
}

static void code_moved(const struct watch *watch, const struct v8_code_event *event)
{
    if (ringside_code_move(watch->heap, RINGSIDE_CODE_METHOD, event->start, event->new_start) == -ENOENT)
        ringside_code_move(watch->heap, RINGSIDE_CODE_HELPER, event->start, event->new_start);
}

/* V8 never says that code was freed: a range stays until new code covers it. */
static void handle_event(struct v8_code_event *event)
{
    struct watch *watch;
    switch (event->type) {
    case V8_CODE_ADDED:
        if (event->size && (watch = find_watch(event->isolate)))
            code_added(watch, event);
        break;
    case V8_CODE_MOVED:
        if (event->code_type == V8_MACHINE_CODE && (watch = find_watch(event->isolate)))
            code_moved(watch, event);
        break;
    case V8_POSITIONS_STARTED:
        lines_start_positions(event);
        break;
    case V8_POSITION_ADDED:
        lines_add_position(event);
        break;
    case V8_POSITIONS_ENDED:
        watch = find_watch(event->isolate);
        lines_end_positions(watch ? watch->lines : NULL, event);
        break;
    default:
        break;
    }
}

static void free_watch(struct watch *watch)
{
    if (watch->heap)
        ringside_code_heap_destroy(watch->heap);
    lines_destroy(watch->lines);
    free(watch);
}

static bool publish(struct watch *watch)
{
    pthread_mutex_lock(&lock);
    if (!wasm_heap)
        wasm_heap = ringside_code_heap_create("wasm", NULL, 0);
    if (wasm_heap && !builtins_heap) {
        builtins_heap = ringside_code_heap_create("builtins", NULL, 0);
        watch->reports_original_builtins = true;
    }
    bool ready = builtins_heap != NULL;
    if (ready) {
        watch->next = watches;
        watches = watch;
    }
    pthread_mutex_unlock(&lock);
    return ready;
}

int code_watch(struct v8_isolate *isolate, const char *heap_name)
{
    if (find_watch(isolate))
        return -EALREADY;
    struct watch *watch = calloc(1, sizeof *watch);
    if (!watch)
        return -ENOMEM;
    watch->isolate = isolate;
    watch->builtins = builtins_locate(isolate);
    watch->heap = ringside_code_heap_create(heap_name, NULL, 0);
    watch->lines = lines_create();
    if (!watch->heap || !watch->lines || !publish(watch)) {
        free_watch(watch);
        return -ENOMEM;
    }
    v8.set_code_handler(isolate, V8_REPORT_EXISTING_CODE, handle_event);
    return 0;
}

void code_unwatch(struct v8_isolate *isolate)
{
    v8.set_code_handler(isolate, 0, NULL);
    pthread_mutex_lock(&lock);
    struct watch **link = link_to(isolate), *watch = *link;
    if (watch)
        *link = watch->next;
    pthread_mutex_unlock(&lock);
    if (watch)
        free_watch(watch);
}
