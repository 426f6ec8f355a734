/* What a session holds, in memory and in files, found without reading its records. The caller holds the state lock. */
#ifndef SERVER_SESSIONS_CONTENTS_H
#define SERVER_SESSIONS_CONTENTS_H

#include "server/sessions/session.h"

/* All zeros if it holds no record. */
struct session_extent {
    uint64_t first_seq;
    uint64_t last_seq;
    int64_t first_time; /* the earliest and the latest, whichever records have them */
    int64_t last_time;
};

struct session_extent session_extent(const struct session *session);

/* These lists hold no references, so they are good while the lock is held. The caller frees `items`. */
typedef ARRAY_OF(struct event_type *) event_type_list;
typedef ARRAY_OF(struct origin *) origin_list;

/* The types of its records, each once, by process and then by name. */
void session_types(const struct session *session, event_type_list *types);

/* The processes that it has records of or takes from, each once, by pid. */
void session_origins(const struct session *session, origin_list *origins);

/*
 * Why some of a session's records may be missing from its files, in a sentence for the caller to free; NULL when
 * `index` is past the last. Reading may find more, so ask at the end. `*is_damage` is false if it was cut short.
 */
char *session_describe_fault(const struct session *session, size_t index, bool *is_damage);

/* The members `joined_late`, `unresponsive` and `cut_off`. */
void session_write_lists(struct buffer *json, const struct session *session);

#endif
