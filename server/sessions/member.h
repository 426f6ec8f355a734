/* A process's part in a session. Only this folder uses it. The caller holds the state lock. */
#ifndef SERVER_SESSIONS_MEMBER_H
#define SERVER_SESSIONS_MEMBER_H

#include "server/processes/code_refresh.h"
#include "server/processes/type_table.h"
#include "server/sessions/session.h"
#include "server/sessions/session_sampler.h"

struct member {
    TAILQ_ENTRY(member) in_session;
    TAILQ_ENTRY(member) in_audience;
    struct session *session;
    struct process *process;
    bool joined_at_start;
    bool may_be_late; /* it connected later, and has yet to say that it waited for the rules */
    bool start_rundown_due;
    struct code_refresh refresh; /* for the rundown that is due */
    struct log_pen pens[BUILTIN_END];
    size_t open_types;               /* of the batch in hand, how many it takes with no gate */
    bool has_batch;                  /* it took that batch whole */
    struct session_sampler *sampler; /* may be NULL */
    struct type_table passages;
    struct code_track *code_track; /* if the session writes files */
};

/* The sessions that take one type of event. */
struct route {
    bool known;
    ARRAY_OF(struct taker {
        struct member *member;
        struct session *session;
        struct log_pen pen;
        struct passage *passage; /* NULL if it takes them all */
    })
    takers;
};

/* The sessions that take from one process. */
struct audience {
    TAILQ_HEAD(, member) members;
    ARRAY_OF(struct route) routes; /* by type number; each is worked out when it is first needed */
    bool had_rules;
    uint32_t rules_applied;
    int64_t last_time;
};

/* For a process that was there when the session was created. */
void member_join_at_start(struct session *session, struct process *process);

/* For one that connected later. Its first rundown is running. */
void member_join_later(struct session *session, struct process *process, bool may_be_late);

/* If the session takes samples, and has not begun to. One that connected later is ready once it has its rules. */
void member_start_sampling(struct member *member);

/* Gives the rundowns that are due, and frees the member. */
void member_leave(struct member *member);

/* For when the session's entries have changed, and when they now take code that they did not. */
void member_forget_entries(struct member *member);
void member_renew_start_rundown(struct member *member);

/* Whether its agent has applied the rules of the session's phase, and its code map is ready for a rundown. */
bool member_has_answered(const struct member *member);

/* Gives it if it is due, and either the code map is ready or `even_if_stale`. */
void member_give_start_rundown(struct member *member, bool even_if_stale);
void member_prepare_end_rundown(struct member *member);

/* Settles whether it is late. */
void member_note_first_rules(struct member *member, bool in_time);

/* False if the session takes no more. */
static inline bool session_append(struct session *session, struct log_pen *pen, struct log_record header,
                                  const void *payload)
{
    session->full = session->full || !session_log_append(&session->log, pen, header, payload, false);
    return !session->full;
}

/* `tid` is 0 where it is not known. */
void member_record_loss(struct member *member, uint32_t tid, uint64_t count);

void id_list_add(id_list *list, const struct process *process);

#endif
