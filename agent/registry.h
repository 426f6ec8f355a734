/* The events that exist now, and the rules that enable them. The caller holds the agent's lock. */
#ifndef AGENT_REGISTRY_H
#define AGENT_REGISTRY_H

#include "proto/schema.h"

/* The events of one executable or library, or of one provider defined at run time. */
struct event_set {
    struct event_set *next;
    struct ringside_event *const *events;
    size_t count;
};

void registry_add_set(struct event_set *set);
void registry_remove_set(const struct event_set *set);

/* Gives the event its type and applies the rules to it. Returns 0 or a negative errno. */
int registry_admit(struct ringside_event *event);

/* Replaces the rules, which are as rule.h writes them. */
void registry_set_rules(const void *bytes, size_t size);

/* After a listener's subscriptions have changed. */
void registry_refresh(void);

/* These need no lock. The options of a program that was built before there were roles end early. */
static inline enum event_role registry_role_of(const struct ringside_event *event)
{
    const struct ringside_event_options *options = event->private_options;
    return options->size > offsetof(struct ringside_event_options, role) ? (enum event_role)options->role : ROLE_EVENT;
}

static inline enum ringside_clock registry_clock_of(const struct ringside_event *event)
{
    const struct ringside_event_options *options = event->private_options;
    return options->size > offsetof(struct ringside_event_options, clock) ? options->clock : RINGSIDE_CLOCK_PRECISE;
}

/* All but the fields. */
static inline struct schema registry_schema_of(const struct ringside_event *event)
{
    const struct ringside_event_options *options = event->private_options;
    return (struct schema){
        .provider = event->private_provider,
        .name = options->name,
        .id = options->id,
        .level = options->level,
        .keywords = options->keywords,
        .role = registry_role_of(event),
        .clock = registry_clock_of(event),
    };
}

#endif
