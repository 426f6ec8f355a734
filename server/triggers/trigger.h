/* Triggers and their lives. For the loop's thread, holding the state lock, unless a function says otherwise. */
#ifndef SERVER_TRIGGERS_TRIGGER_H
#define SERVER_TRIGGERS_TRIGGER_H

#include "server/processes/process.h"
#include "server/sessions/session.h"
#include "server/triggers/rate_window.h"
#include "server/triggers/spec.h"

/* A threshold fires when it is crossed, and then not until the value has been back on the other side. */
enum crossing {
    CROSSING_ARMED,
    CROSSING_HELD_BACK, /* by the cool-down; it fires after that, if the value is still beyond */
    CROSSING_DISARMED,
};

struct watched_counter {
    const struct process *process;
    size_t column;
    enum crossing crossing;
};

struct trigger {
    TAILQ_ENTRY(trigger) link;
    size_t references;
    struct id id;
    struct trigger_spec spec;
    int64_t created_at;

    uint64_t fires;
    uint64_t suppressed;
    int64_t cool_at; /* CLOCK_MONOTONIC */
    uint64_t last_name_number;
    ARRAY_OF(struct firing *) firings; /* the latest, oldest first */

    struct session *session; /* its own, which takes the events that it looks at; else NULL */
    struct session_tap tap;
    struct rate_window window;
    enum crossing crossing; /* of the rate */
    ARRAY_OF(struct watched_counter) counters;
    uv_timer_t *timer; /* while it polls */
};

TAILQ_HEAD(trigger_list, trigger);

/* In the order of their creation. */
const struct trigger_list *triggers_all(void);

/* Takes over `spec`, also on failure. */
struct trigger *trigger_create(struct trigger_spec *spec, struct error *error);

/* By id, then by name. */
struct trigger *trigger_find(const char *key, struct error *error);

/* What it has begun goes on, and what it has made stays. */
void trigger_delete(struct trigger *trigger);

/* At the server's end: acts on the firings that are due, and deletes every trigger. */
void triggers_close(void);

struct trigger *trigger_hold(struct trigger *trigger);
void trigger_release(struct trigger *trigger);

/* Whether the agents have enabled the events that it looks at. */
bool trigger_is_in_force(const struct trigger *trigger);

void trigger_write(struct buffer *json, struct trigger *trigger);

/* ---- For this folder, on any thread that holds the state lock ---- */

/* Its name, or else its id. */
const char *trigger_label(const struct trigger *trigger);

bool trigger_is_spent(const struct trigger *trigger);
bool trigger_may_fire(const struct trigger *trigger);

/* For a value that is beyond the threshold: whether to fire now. */
bool trigger_crosses(struct trigger *trigger, enum crossing *crossing);

/* After trigger_may_fire. The actions follow on the loop. The caller may add details. `origin` may be NULL. */
PRINTF_LIKE(3) struct firing *trigger_fire(struct trigger *trigger, struct origin *origin, const char *format, ...);

/* Has the loop act on firings, and start or stop the triggers' polling. */
void triggers_wake(void);

#endif
