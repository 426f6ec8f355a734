/* One time that a trigger fired, and what came of it. Only this folder uses it, with the state lock. */
#ifndef SERVER_TRIGGERS_FIRING_H
#define SERVER_TRIGGERS_FIRING_H

#include "proto/payload.h"
#include "server/sessions/intake.h"
#include "server/triggers/trigger.h"

struct firing {
    struct trigger *trigger;
    enum {
        FIRING_DUE,
        FIRING_ACTING, /* it holds a reference to its trigger */
        FIRING_FINISHED,
    } phase;
    uint64_t number;
    int64_t time;
    char *cause;
    struct origin *origin;    /* may be NULL */
    char *event;              /* as JSON; may be NULL */
    struct field_value value; /* that crossed a threshold; else of no type */

    size_t awaited;
    struct outcome {
        struct firing *firing;
        struct id session; /* empty until there is one */
        char *name;
        char *error;
    } outcomes[]; /* one for each action */
};

/* These three are for any thread. */
struct firing *firing_create(struct trigger *trigger, uint64_t number, struct origin *origin, const char *cause);
void firing_add_event(struct firing *firing, struct event_type *type, const struct intake_event *event);
void firing_free(struct firing *firing);

/* Takes the trigger's actions. Webhooks wait for the snapshots, so that they can name them. */
void firing_act(struct firing *firing);

void firing_write_members(struct buffer *json, const struct firing *firing);

#endif
