/*
 * Finding where the last so many selected events begin. Records can only be read forwards, so it reads windows that
 * lie ever further back, each twice as long as the one before. For the loop's thread, a short step at a time.
 */
#ifndef SERVER_SESSIONS_TAIL_SEARCH_H
#define SERVER_SESSIONS_TAIL_SEARCH_H

#include "server/sessions/selection.h"

enum search_progress {
    SEARCH_GOES_ON,
    SEARCH_WAITS, /* for the disk; a change will be announced */
    SEARCH_DONE,
};

/* These two need the state lock. It looks before `end_seq`. The selection must outlive it. */
struct tail_search *tail_search_open(struct session *session, struct selection *selection, uint64_t end_seq,
                                     uint64_t count);
void tail_search_close(struct tail_search *search);

/* When it is done, the selection's `after` has moved up to just before the first of them. */
enum search_progress tail_search_step(struct tail_search *search);

#endif
