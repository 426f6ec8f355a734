#include "server/filters/advice.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

#include "proto/rule.h"
#include "server/base/limits.h"
#include "server/filters/syntax.h"
#include "server/json/writer.h"

/* Steps of comparing letters that the search for one name may take, and schemas to look at for one filter: a
 * millisecond or two. */
#define MAX_EFFORT 1000000

void warnings_add(warning_list *warnings, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (size_t i = 0; i < warnings->count; i++)
        if (strcmp(warnings->items[i], text) == 0)
            return;
    if (warnings->count < LIMIT_WARNINGS)
        ARRAY_APPEND(warnings, copy_string(text));
}

void warnings_clear(warning_list *warnings)
{
    for (size_t i = 0; i < warnings->count; i++)
        free(warnings->items[i]);
    free(warnings->items);
    *warnings = (warning_list){0};
}

void warnings_write(struct buffer *json, const warning_list *warnings)
{
    for (size_t i = 0; i < warnings->count; i++)
        json_string(json, NULL, warnings->items[i]);
}

/* Levenshtein's, but that a `*` in what was wanted stands for any text. */
static size_t edit_distance(const char *wanted, size_t wanted_length, const char *candidate, size_t length)
{
    size_t row[RINGSIDE_MAX_NAME + 1];
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (size_t i = 0; i < wanted_length; i++) {
        size_t cost = wanted[i] != '*', diagonal = row[0];
        row[0] += cost;
        for (size_t j = 1; j <= length; j++) {
            size_t replaced =
                diagonal + (tolower((unsigned char)wanted[i]) != tolower((unsigned char)candidate[j - 1]));
            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + cost);
        }
    }
    return row[length];
}

void nearest_consider(struct nearest *nearest, const char *candidate)
{
    if (nearest->effort > MAX_EFFORT || (nearest->best && strcmp(nearest->best, candidate) == 0))
        return;
    size_t wanted_length = strnlen(nearest->wanted, RINGSIDE_MAX_NAME), length = strnlen(candidate, RINGSIDE_MAX_NAME);
    size_t distance = edit_distance(nearest->wanted, wanted_length, candidate, length);
    nearest->effort += wanted_length * length;
    if (!nearest->best || distance < nearest->distance) {
        nearest->best = candidate;
        nearest->distance = distance;
    }
}

void warn_of_unknown(warning_list *warnings, const char *field, const char *what, const struct nearest *nearest)
{
    if (nearest->best)
        warnings_add(warnings, "%s: no %s \"%.255s\" so far; the nearest is \"%s\"", field, what, nearest->wanted,
                     nearest->best);
    else
        warnings_add(warnings, "%s: no %s \"%.255s\" so far", field, what, nearest->wanted);
}

void advise_on_provider(warning_list *warnings, const char *field, const char *pattern, const schema_list *schemas)
{
    for (size_t i = 0; i < schemas->count; i++)
        if (glob_matches(pattern, schemas->items[i]->provider))
            return;
    struct nearest nearest = {.wanted = pattern};
    for (size_t i = 0; i < schemas->count; i++)
        if (i == 0 || strcmp(schemas->items[i]->provider, schemas->items[i - 1]->provider) != 0)
            nearest_consider(&nearest, schemas->items[i]->provider);
    if (schemas->count > 0)
        warn_of_unknown(warnings, field, "provider matches", &nearest);
}

/* What a test needs of a field. */
enum need {
    NEED_TEXT = 1,
    NEED_INTEGER = 2,
    NEED_REAL = 4,
    NEED_NUMBER = NEED_INTEGER | NEED_REAL,
    NEED_ANY = NEED_TEXT | NEED_NUMBER,
};

/* The first field of that name that meets the need; else the last that does not; else NULL. */
static const struct ringside_field *find_field(const schema_list *schemas, const char *name, unsigned need, bool *met)
{
    const struct ringside_field *found = NULL;
    *met = false;
    for (size_t i = 0; i < schemas->count && !*met; i++) {
        const struct schema *schema = schemas->items[i];
        for (size_t index = 0; index < schema->field_count; index++) {
            if (strcmp(schema->fields[index].name, name) != 0)
                continue;
            found = &schema->fields[index];
            *met = need & (field_type_is_text(found->type)   ? NEED_TEXT
                           : field_type_is_real(found->type) ? NEED_REAL
                                                             : NEED_INTEGER);
        }
    }
    return found;
}

static void check_field(warning_list *warnings, const char *field, const char *name, unsigned need,
                        const schema_list *schemas)
{
    bool met;
    const struct ringside_field *found = find_field(schemas, name, need, &met);
    if (met || schemas->count == 0)
        return;
    if (found) {
        warnings_add(warnings, "%s: the field \"%s\" has the type %s, but is tested as %s, which never holds", field,
                     name, field_type_name(found->type),
                     need == NEED_TEXT      ? "text"
                     : need == NEED_INTEGER ? "bits"
                                            : "a number");
        return;
    }
    struct nearest nearest = {.wanted = name};
    for (size_t i = 0; i < schemas->count; i++)
        for (size_t index = 0; index < schemas->items[i]->field_count; index++)
            nearest_consider(&nearest, schemas->items[i]->fields[index].name);
    for (size_t kind = 0; kind < NAME_FIELD; kind++) {
        struct nearest builtin = {.wanted = name};
        nearest_consider(&builtin, filter_builtin_names[kind]);
        if (builtin.distance <= 2 && strcmp(builtin.best, name) != 0)
            nearest_consider(&nearest, builtin.best);
    }
    warn_of_unknown(warnings, field, "event has a field", &nearest);
}

void advise_on_field(warning_list *warnings, const char *field, const char *name, const schema_list *schemas)
{
    check_field(warnings, field, name, NEED_ANY, schemas);
}

static void check_event_name(warning_list *warnings, const char *field, const struct node *node,
                             const schema_list *schemas)
{
    bool of_event = node->name.kind == NAME_EVENT;
    for (size_t i = 0; i < schemas->count; i++)
        if (strcmp(of_event ? schemas->items[i]->name : schemas->items[i]->provider, node->literal.text) == 0)
            return;
    struct nearest nearest = {.wanted = node->literal.text};
    for (size_t i = 0; i < schemas->count; i++)
        nearest_consider(&nearest, of_event ? schemas->items[i]->name : schemas->items[i]->provider);
    warn_of_unknown(warnings, field, of_event ? "event is called" : "provider is called", &nearest);
}

static void check_name(warning_list *warnings, const char *field, const struct name *name, unsigned need,
                       const schema_list *schemas)
{
    bool hides_a_field = false;
    if (name->kind == NAME_FIELD)
        check_field(warnings, field, name->field, name->masked ? NEED_INTEGER : need, schemas);
    else if (find_field(schemas, name->field, NEED_ANY, &hides_a_field))
        warnings_add(warnings, "%s: \"%s\" is built in; for the field of that name, write fields.%s", field,
                     name->field, name->field);
}

static unsigned need_of(const struct node *node)
{
    if (node->kind != NODE_COMPARE || node->literal.is_null)
        return node->kind == NODE_GLOB ? NEED_TEXT : NEED_ANY;
    return (node->literal.text ? NEED_TEXT : 0) | (node->literal.is_number ? NEED_NUMBER : 0);
}

void advise_on_filter(warning_list *warnings, const char *field, const struct filter *filter, const char *pattern,
                      const schema_list *schemas)
{
    schema_list taken = {0};
    for (size_t i = 0; filter && i < schemas->count; i++)
        if (glob_matches(pattern, schemas->items[i]->provider))
            ARRAY_APPEND(&taken, schemas->items[i]);
    size_t affordable = taken.count > 0 ? MIN(filter->nodes.count, MAX_EFFORT / taken.count) : 0;
    for (size_t i = 0; i < affordable && warnings->count < LIMIT_WARNINGS; i++) {
        const struct node *node = filter->nodes.items[i];
        if (node->left)
            continue;
        check_name(warnings, field, &node->name, need_of(node), &taken);
        if (node->kind == NODE_RELATE)
            check_name(warnings, field, &node->other, NEED_ANY, &taken);
        if (node->kind == NODE_COMPARE && node->name.kind <= NAME_PROVIDER && node->literal.text &&
            node->orders == ORDER_EQUAL)
            check_event_name(warnings, field, node, &taken);
    }
    free(taken.items);
}
