/*
 * The part of a session that a request or a command asks for. A selection remembers what it has worked out about each
 * type of event, so it is for one thread at a time. All zeros is everything.
 */
#ifndef SERVER_SESSIONS_SELECTION_H
#define SERVER_SESSIONS_SELECTION_H

#include "server/filters/filter.h"
#include "server/processes/type_table.h"
#include "server/sessions/reader.h"

struct selection {
    uint64_t after; /* a seq */
    /* Wall-clock times, both included; 0 is no bound. */
    int64_t from;
    int64_t to;
    struct filter *filter; /* may be NULL */
    struct type_table bindings;
};

/* As the user typed them; any may be NULL. */
struct selection_text {
    const char *from;
    const char *to;
    const char *filter;
    const char *after;
};

/* On failure there is nothing to clear. A route's handler calls query_selection instead. */
bool selection_parse(struct selection *selection, const struct selection_text *text, struct error *error);
void selection_clear(struct selection *selection);

/* To open a reader with. The reader sees to `after`; its records must still be put to selection_takes. */
static inline struct reading selection_reading(const struct selection *selection)
{
    return (struct reading){.after = selection->after, .from = selection->from, .to = selection->to};
}

static inline bool selection_takes_all(const struct selection *selection)
{
    return !selection->filter && !selection->from && !selection->to;
}

static inline bool selection_spans_time(const struct selection *selection, int64_t time)
{
    return (!selection->from || time >= selection->from) && (!selection->to || time <= selection->to);
}

const struct bound_filter *selection_bind(struct selection *selection, struct event_type *type);

/* The filter alone. A loss passes every filter, since what was lost might have. */
static inline bool selection_filter_passes(struct selection *selection, const struct log_record *record)
{
    if (!selection->filter)
        return true;
    const struct bound_filter *bound = type_table_find(&selection->bindings, record->type);
    struct filter_subject subject = filter_subject_of(record);
    return bound_filter_passes(bound ? bound : selection_bind(selection, record->type), &subject);
}

static inline bool selection_takes(struct selection *selection, const struct log_record *record)
{
    return selection_spans_time(selection, record->time) && selection_filter_passes(selection, record);
}

#endif
