/* What a trigger was asked to wait for, and to do then. For the loop's thread. */
#ifndef SERVER_TRIGGERS_SPEC_H
#define SERVER_TRIGGERS_SPEC_H

#include "server/sessions/spec.h"

enum condition_kind {
    WHEN_EVENT,
    WHEN_RATE,
    WHEN_COUNTER,
    WHEN_PROCESS,
};

struct condition {
    enum condition_kind kind;
    struct session_spec events; /* the first two kinds: a session that takes what they look at */
    char *provider;             /* of a counter; a pattern */
    char *counter;
    bool is_below;
    double threshold;
    int64_t window; /* of a rate */
    bool on_exit;   /* else on start */
};

static inline bool condition_needs_session(const struct condition *when)
{
    return when->kind == WHEN_EVENT || when->kind == WHEN_RATE;
}

enum action_kind {
    ACTION_SNAPSHOT,
    ACTION_RECORD,
    ACTION_PROFILE,
    ACTION_WEBHOOK,
};

extern const char *const action_names[ACTION_WEBHOOK + 2]; /* ends in NULL */

struct action {
    enum action_kind kind;
    char *source;      /* a snapshot's session, by id or name */
    cJSON *body;       /* of the session that records or profiles */
    char *description; /* that session, as JSON */
    struct outbound *webhook;
};

struct trigger_spec {
    char *name;    /* may be NULL */
    char *process; /* an id, pid or name; NULL: all */
    struct condition when;
    ARRAY_OF(struct action) actions;
    int64_t cooldown;
    uint64_t max_fires;
};

/* It starts nothing, and does not look for the sessions that it names. On failure there is nothing to clear. */
bool trigger_spec_parse(struct trigger_spec *spec, const cJSON *body, struct error *error);
void trigger_spec_clear(struct trigger_spec *spec);

/* Writes its members into an object that has been begun. `events` is where `when.events` is now. */
void trigger_spec_write(struct buffer *json, const struct trigger_spec *spec, const struct session_spec *events);

#endif
