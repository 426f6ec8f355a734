/* Providers and events defined at run time. */
#include "agent/host.h"
#include "agent/lifecycle.h"
#include "agent/registry.h"
#include "proto/schema.h"

struct ringside_provider {
    struct event_set set;
    struct ringside_event **events; /* as in `set`, but ours to change */
    size_t capacity;
    char name[];
};

struct defined_event {
    struct ringside_event event;
    struct ringside_event_options options; /* once stored, the fields are no longer needed */
    char name[];
};

struct ringside_provider *ringside_provider_create(const char *name)
{
    int error = schema_check_name(name);
    if (!error)
        error = strcmp(name, CODE_PROVIDER) == 0 ? -EINVAL : lifecycle_prepare();
    if (error)
        return fail_with(error);
    struct ringside_provider *provider = calloc(1, sizeof *provider + strlen(name) + 1);
    if (!provider)
        return fail_with(-ENOMEM);
    memcpy(provider->name, name, strlen(name) + 1);
    agent_lock();
    registry_add_set(&provider->set);
    agent_unlock();
    return provider;
}

void ringside_provider_destroy(struct ringside_provider *provider)
{
    PRESERVE_ERRNO;
    if (!provider || lifecycle_prepare() < 0)
        return;
    agent_lock();
    registry_remove_set(&provider->set);
    agent_unlock();
    for (size_t i = 0; i < provider->set.count; i++)
        free(provider->events[i]);
    free(provider->events);
    free(provider);
}

static int add_event(struct ringside_provider *provider, struct defined_event *defined)
{
    for (size_t i = 0; i < provider->set.count; i++) {
        const struct ringside_event_options *other = provider->events[i]->private_options;
        if (other->id == defined->options.id || strcmp(other->name, defined->name) == 0)
            return -EEXIST;
    }
    if (provider->set.count == provider->capacity) {
        size_t capacity = MAX(2 * provider->capacity, 8);
        struct ringside_event **events = reallocarray(provider->events, capacity, sizeof(struct ringside_event *));
        if (!events)
            return -ENOMEM;
        provider->set.events = provider->events = events;
        provider->capacity = capacity;
    }
    int error = registry_admit(&defined->event);
    defined->options.fields = NULL;
    if (!error)
        provider->events[provider->set.count++] = &defined->event;
    return error;
}

struct ringside_event *ringside_event_create(struct ringside_provider *provider,
                                             const struct ringside_event_options *options)
{
    struct ringside_event_options given;
    int error = provider ? options_copy(&given, sizeof given, options) : -EINVAL;
    if (!error)
        error = schema_check_name(given.name);
    if (!error)
        error = lifecycle_prepare();
    if (error)
        return fail_with(error);

    struct defined_event *defined = calloc(1, sizeof *defined + strlen(given.name) + 1);
    if (!defined)
        return fail_with(-ENOMEM);
    defined->options = given;
    defined->options.size = sizeof given;
    defined->options.name = memcpy(defined->name, given.name, strlen(given.name) + 1);
    defined->options.level = given.level ? given.level : RINGSIDE_LEVEL_INFO;
    defined->event.private_provider = provider->name;
    defined->event.private_options = &defined->options;

    agent_lock();
    error = add_event(provider, defined);
    agent_unlock();
    if (error)
        free(defined);
    return error ? fail_with(error) : &defined->event;
}
