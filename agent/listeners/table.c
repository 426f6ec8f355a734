#include "agent/listeners/table.h"

#include "agent/clock.h"
#include "agent/code/notices.h"
#include "agent/host.h"
#include "agent/lifecycle.h"
#include "agent/listeners/delivery.h"
#include "agent/registry.h"

struct subscription {
    struct subscription *next;
    struct rule rule;
    char pattern[];
};

struct listener listeners[RINGSIDE_MAX_LISTENERS];
uint64_t listeners_generation;

/* A bit for each listener that has a subscription. */
static uint32_t subscribers;

uint32_t listeners_taking(const char *provider, enum ringside_level level, uint64_t keywords)
{
    uint32_t taking = 0;
    for (uint32_t left = subscribers; left; left &= left - 1)
        for (const struct subscription *each = listeners[__builtin_ctz(left)].subscriptions; each; each = each->next)
            taking |= rule_takes(&each->rule, provider, level, keywords) ? left & -left : 0;
    return taking;
}

static struct listener *slot_of(const struct ringside_listener *handle)
{
    return &listeners[(uintptr_t)handle % RINGSIDE_MAX_LISTENERS];
}

/* Whether the slot is still the handle's. */
static bool is_current(const struct ringside_listener *handle)
{
    return handle && handle == listener_handle(slot_of(handle), load_ordered(&slot_of(handle)->generation));
}

static uint32_t bit_of(const struct listener *listener)
{
    return 1U << (listener - listeners);
}

static void apply_subscriptions(const struct listener *listener)
{
    subscribers = listener->subscriptions ? subscribers | bit_of(listener) : subscribers & ~bit_of(listener);
    registry_refresh();
    code_notices_refresh();
}

struct ringside_listener *ringside_listener_create(ringside_listener_callback *callback, void *context)
{
    int error = callback ? lifecycle_prepare() : -EINVAL;
    if (error)
        return fail_with(error);
    /* A span that begins for a listener may end in a session. */
    clock_choose();
    struct ringside_listener *handle = NULL;
    agent_lock();
    for (struct listener *listener = listeners; !handle && listener < listeners + COUNT_OF(listeners); listener++) {
        if (listener->open || load_ordered(&listener->running))
            continue;
        listener->callback = callback;
        listener->context = context;
        store_ordered(&listener->generation, fetch_add(&listeners_generation, 1) + 1);
        store_ordered(&listener->missed, 0);
        store_ordered(&listener->open, true);
        handle = listener_handle(listener, listener->generation);
    }
    agent_unlock();
    return handle ? handle : fail_with(-ENOSPC);
}

static bool remove_subscription(struct listener *listener, const char *pattern)
{
    struct subscription **link = &listener->subscriptions;
    while (*link && strcmp((*link)->pattern, pattern) != 0)
        link = &(*link)->next;
    struct subscription *found = *link;
    if (!found)
        return false;
    *link = found->next;
    free(found);
    return true;
}

/* Takes the agent's lock if it returns 0. */
static int lock_open(const struct ringside_listener *handle, const char *pattern)
{
    int error = handle ? schema_check_name(pattern) : -EINVAL;
    if (!error)
        error = lifecycle_prepare();
    if (error)
        return error;
    agent_lock();
    if (is_current(handle) && slot_of(handle)->open)
        return 0;
    agent_unlock();
    return -EBADF;
}

static bool takes_code(const struct listener *listener)
{
    return listeners_taking(CODE_PROVIDER, RINGSIDE_LEVEL_INFO, KEYWORD_JIT | KEYWORD_PRECOMPILED) & bit_of(listener);
}

int ringside_listener_subscribe(struct ringside_listener *handle, const char *provider, int level, uint64_t keywords)
{
    PRESERVE_ERRNO;
    int error = level < 0 || level > RINGSIDE_LEVEL_VERBOSE ? -EINVAL : lock_open(handle, provider);
    if (error)
        return error;
    struct listener *listener = slot_of(handle);
    struct subscription *subscription = malloc(sizeof *subscription + strlen(provider) + 1);
    bool took_code = takes_code(listener);
    if (subscription) {
        remove_subscription(listener, provider);
        *subscription =
            (struct subscription){listener->subscriptions,
                                  {.provider = subscription->pattern, .level = (unsigned)level, .keywords = keywords}};
        memcpy(subscription->pattern, provider, strlen(provider) + 1);
        listener->subscriptions = subscription;
        apply_subscriptions(listener);
    }
    struct hearing newcomer = {.listeners = bit_of(listener), .generation = listener->generation};
    bool needs_rundown = !took_code && takes_code(listener);
    agent_unlock();
    if (needs_rundown)
        code_notices_give_rundown(newcomer, strcmp(provider, "*") != 0);
    return subscription ? 0 : -ENOMEM;
}

int ringside_listener_unsubscribe(struct ringside_listener *handle, const char *provider)
{
    PRESERVE_ERRNO;
    int error = lock_open(handle, provider);
    if (error)
        return error;
    bool found = remove_subscription(slot_of(handle), provider);
    apply_subscriptions(slot_of(handle));
    agent_unlock();
    return found ? 0 : -ENOENT;
}

uint64_t ringside_listener_missed(const struct ringside_listener *handle)
{
    uint64_t missed = load_ordered(&slot_of(handle)->missed);
    return is_current(handle) ? missed : 0;
}

void ringside_listener_close(struct ringside_listener *handle)
{
    PRESERVE_ERRNO;
    if (!handle || lifecycle_prepare() < 0)
        return;
    struct listener *listener = slot_of(handle);
    agent_lock();
    if (is_current(handle) && listener->open) {
        store_ordered(&listener->open, false);
        while (listener->subscriptions)
            remove_subscription(listener, listener->subscriptions->pattern);
        apply_subscriptions(listener);
    }
    agent_unlock();
    if (listeners_are_calling_back())
        return;
    for (uint32_t running; (running = load_ordered(&listener->running)) && is_current(handle);)
        futex_wait(&listener->running, running, SECOND);
}
