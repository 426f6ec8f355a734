#include "server/sessions/selection.h"

#include "server/base/parse.h"

/* A stream may outlive any number of processes, and must not keep the types of them all. */
#define MAX_BINDINGS 4096

static bool read_bound(const char *field, const char *text, int64_t *time, struct error *error)
{
    if (text && !parse_time(field, text, time, error))
        return false;
    /* No record is as old as 1970, and 0 would mean no bound. */
    *time = text ? MAX(*time, 1) : 0;
    return true;
}

bool selection_parse(struct selection *selection, const struct selection_text *text, struct error *error)
{
    *selection = (struct selection){0};
    if (!read_bound("from", text->from, &selection->from, error) ||
        !read_bound("to", text->to, &selection->to, error) ||
        (text->after && !parse_count("after", text->after, 0, INT64_MAX, &selection->after, error)))
        return false;
    if (selection->to && selection->to < selection->from)
        return fail(error, ERROR_INVALID, "to: \"%.64s\" is before from", text->to);
    if (filter_is_blank(text->filter))
        return true;
    selection->filter = filter_compile("filter", text->filter, error);
    return selection->filter != NULL;
}

static void release_binding(void *bound)
{
    bound_filter_clear(bound);
    free(bound);
}

void selection_clear(struct selection *selection)
{
    type_table_clear(&selection->bindings, release_binding);
    filter_release(selection->filter);
    *selection = (struct selection){0};
}

const struct bound_filter *selection_bind(struct selection *selection, struct event_type *type)
{
    struct bound_filter *bound = type_table_find(&selection->bindings, type);
    if (bound)
        return bound;
    if (selection->bindings.count == MAX_BINDINGS)
        type_table_clear(&selection->bindings, release_binding);
    bound = allocate(sizeof *bound);
    *bound = filter_bind(type->number == BUILTIN_LOST ? NULL : selection->filter, type);
    type_table_add(&selection->bindings, type, bound);
    return bound;
}
