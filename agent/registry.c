#include "agent/registry.h"

#include "agent/counters.h"
#include "agent/enable_word.h"
#include "agent/host.h"
#include "agent/lifecycle.h"
#include "agent/listeners/table.h"
#include "agent/memory.h"
#include "agent/schema_store.h"
#include "proto/control.h"
#include "proto/rule.h"

static struct event_set *sets;

/* Static, so that taking new rules cannot fail. Only the pages in use are resident. */
static uint8_t rules[MESSAGE_MAX_BYTES];
static size_t rules_size;

static void apply_rules(struct ringside_event *event)
{
    const struct ringside_event_options *options = event->private_options;
    struct byte_reader reader = byte_reader_of(rules, rules_size);
    struct rule rule;
    uint32_t word = 0;
    bool stacks = false;
    while (rule_read(&reader, &rule)) {
        if (rule_takes(&rule, event->private_provider, options->level, options->keywords)) {
            word = MAX(word, enable_word((uint16_t)event->private_type, rule.wait_ms));
            stacks |= rule.stacks;
        }
    }
    /* The server knows a coarse event by its schema, so one that has none is stamped precisely. */
    if (word && event->private_schema && registry_clock_of(event) == RINGSIDE_CLOCK_COARSE)
        word |= ENABLE_COARSE;
    if (stacks)
        word = enable_word_with(word, ENABLE_STACK);
    uint32_t taking = listeners_taking(event->private_provider, options->level, options->keywords);
    if (load_relaxed(&event->private_listeners) != taking)
        store_ordered(&event->private_listeners, taking);
    if (taking)
        word = enable_word_with(word, ENABLE_LISTENED);
    if (word && registry_role_of(event) != ROLE_EVENT)
        word = enable_word_with(word, ENABLE_ROLE);
    /* Storing an equal word would still take the line from every writer's cache. */
    if (load_relaxed(&event->private_enabled) != word)
        store_ordered(&event->private_enabled, word);
}

void registry_refresh(void)
{
    for (const struct event_set *set = sets; set; set = set->next)
        for (size_t i = 0; i < set->count; i++)
            if (set->events[i])
                apply_rules(set->events[i]);
}

void registry_set_rules(const void *bytes, size_t size)
{
    rules_size = MIN(size, sizeof rules);
    if (rules_size > 0)
        memcpy(rules, bytes, rules_size);
    registry_refresh();

    /* Writers that wait for room may no longer have a reason to. */
    struct shared_memory *memory = memory_current();
    if (memory) {
        fetch_add(&memory->header->frees, 1);
        futex_wake(&memory->header->frees);
    }
}

int registry_admit(struct ringside_event *event)
{
    const struct ringside_event_options *options = event->private_options;
    struct schema schema = registry_schema_of(event);
    const struct ringside_field *reading = role_reading_field(schema.role);
    const struct schema_entry *entry = NULL;
    schema.fields = reading ? reading : options->fields;
    schema.field_count = reading ? 1 : options->field_count;
    int error = reading && options->field_count > 0 ? -EINVAL : schema_store_add(&schema, &entry);
    event->private_type = entry ? entry->type : TYPE_NO_SCHEMA;
    event->private_schema = entry ? &entry->schema : NULL;
    if (entry && reading)
        store_release(&event->private_cell, counters_cell(schema.role, entry->column));
    apply_rules(event);
    return error;
}

void registry_add_set(struct event_set *set)
{
    set->next = sets;
    sets = set;
}

void registry_remove_set(const struct event_set *set)
{
    struct event_set **link = &sets;
    while (*link != set)
        link = &(*link)->next;
    *link = set->next;
}

static struct event_set *find_module(struct ringside_event *const *first)
{
    struct event_set *set = sets;
    while (set && set->events != first)
        set = set->next;
    return set;
}

/* Every file that declares a provider calls this, and an event stands once in the section for each such file. */
void ringside_private_register(struct ringside_event *const *first, struct ringside_event *const *end)
{
    PRESERVE_ERRNO;
    if (first == end || lifecycle_prepare() < 0)
        return;
    agent_lock();
    struct event_set *module = find_module(first) ? NULL : malloc(sizeof *module);
    if (module) {
        *module = (struct event_set){.events = first, .count = (size_t)(end - first)};
        registry_add_set(module);
        /* A macro has no way to return an error, so such an event arrives as raw bytes, and is counted. */
        for (; first < end; first++)
            if (*first && (*first)->private_type == 0)
                registry_admit(*first);
    }
    agent_unlock();
}

/* The events stay enabled: this also runs at exit, when other threads may still be writing. */
void ringside_private_unregister(struct ringside_event *const *first)
{
    PRESERVE_ERRNO;
    if (!first || lifecycle_prepare() < 0)
        return;
    agent_lock();
    struct event_set *module = find_module(first);
    if (module)
        registry_remove_set(module);
    agent_unlock();
    free(module);
}
