/* The gates between one type of event and one session. Only this folder uses it. The caller holds the state lock. */
#ifndef SERVER_SESSIONS_PASSAGE_H
#define SERVER_SESSIONS_PASSAGE_H

#include "server/sessions/intake.h"
#include "server/sessions/member.h"

/* NULL if every event of the type goes straight into the log. It lasts until passages_clear. */
struct passage *passage_of(struct member *member, struct event_type *type);
void passages_clear(struct member *member);

/* Copies those that are for the log to `passed`, counts the others, and returns how many it copied. */
size_t passage_sift(struct passage *passage, const struct intake_event *events, size_t count,
                    struct intake_event *passed);

/* Whether no event of the type can pass a filter. */
bool passage_is_shut(const struct passage *passage);

/* Both steps, for one event. */
static inline bool member_admits(struct member *member, struct event_type *type, const struct intake_event *event)
{
    struct intake_event passed;
    struct passage *passage = passage_of(member, type);
    return !passage || passage_sift(passage, event, 1, &passed) == 1;
}

/* The same for a code event, which only the entries for `keywords` may take. 0 is for all of them. */
bool member_admits_code(struct member *member, struct event_type *type, uint64_t keywords,
                        const struct intake_event *event);

#endif
