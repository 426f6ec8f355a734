/*
 * The listeners and their subscriptions. The slots are never freed, so a writer may look at one with no lock:
 *
 *   writer                               closer
 *   running += 1                         open = false
 *   if `open`, call back                 wait until `running` is 0
 *   running -= 1
 *
 * A slot is used again only when it is closed and nothing runs in it. Its generation then changes, which keeps both an
 * old handle and a writer with an old set of listeners away from the new one.
 */
#ifndef AGENT_LISTENERS_TABLE_H
#define AGENT_LISTENERS_TABLE_H

#include "proto/rule.h"

struct listener {
    _Alignas(CACHE_LINE) uint32_t running; /* a futex */
    bool open;
    uint64_t generation;
    uint64_t missed;
    ringside_listener_callback *callback;
    void *context;
    struct subscription *subscriptions;
};

extern struct listener listeners[RINGSIDE_MAX_LISTENERS];

/* That of the newest listener. */
extern uint64_t listeners_generation;

/* The handle is no address, but the slot and the generation. */
static inline struct ringside_listener *listener_handle(const struct listener *listener, uint64_t generation)
{
    return (struct ringside_listener *)(uintptr_t)(generation * RINGSIDE_MAX_LISTENERS +
                                                   (size_t)(listener - listeners));
}

/* With the agent's lock: a bit for each listener that takes such an event. */
uint32_t listeners_taking(const char *provider, enum ringside_level level, uint64_t keywords);

#endif
