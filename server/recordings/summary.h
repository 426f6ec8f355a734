/* What a file says of its session, as JSON. For any thread, with the state lock. */
#ifndef SERVER_RECORDINGS_SUMMARY_H
#define SERVER_RECORDINGS_SUMMARY_H

#include "server/sessions/session.h"

/* The session's totals before one `seq`. A reader adds those of the blocks from there on. */
struct summary_counts {
    uint64_t next_seq;
    uint64_t events;
    uint64_t lost;
};

static inline struct summary_counts summary_counts_of(const struct session *session)
{
    return (struct summary_counts){session->log.next_seq, session->events, session->lost};
}

/* Begins the object, and leaves it open. `stopped_at` is 0 in a file that more will follow. */
void summary_begin(struct buffer *json, const struct session *session, const char *name, struct summary_counts counts,
                   int64_t stopped_at);

/* Needs no lock. `damaged`: the file is a copy, and parts of its source could not be read. */
void summary_end(struct buffer *json, bool damaged);

/* Fills a new session from its recording, which is untrusted. What makes no sense is left at its default. */
void summary_restore(struct session *session);

#endif
