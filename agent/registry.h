/* The events that exist now, and the rules that enable them. The caller holds the agent's lock. */
#ifndef AGENT_REGISTRY_H
#define AGENT_REGISTRY_H

#include "agent/ringside.h"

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

#endif
