#include "server/profiles/profile.h"

#include "server/base/limits.h"

struct profile *profile_create(struct profile_options options)
{
    struct profile *profile = allocate(sizeof *profile);
    *profile = (struct profile){
        .options = options, .table = stack_table_create(), .stacks.value_bytes = sizeof(struct profile_totals)};
    return profile;
}

void profile_destroy(struct profile *profile)
{
    if (!profile)
        return;
    for (size_t i = 0; i < profile->warnings.count; i++)
        free(profile->warnings.items[i]);
    for (size_t i = 0; i < profile->origins.count; i++)
        origin_release(profile->origins.items[i]);
    free(profile->warnings.items);
    free(profile->origins.items);
    intern_set_clear(&profile->threads);
    intern_set_clear(&profile->stacks);
    stack_table_release(profile->table);
    free(profile);
}

void profile_add_origin(struct profile *profile, struct origin *origin)
{
    for (size_t i = profile->origins.count; i-- > 0;)
        if (profile->origins.items[i] == origin)
            return;
    ARRAY_APPEND(&profile->origins, origin_hold(origin));
}

bool profile_is_full(const struct profile *profile)
{
    size_t bytes =
        stack_table_bytes(profile->table) + intern_set_bytes(&profile->threads) + intern_set_bytes(&profile->stacks);
    return bytes > LIMIT_PROFILE_BYTES || !memory_may_grow(bytes);
}

void profile_add(struct profile *profile, struct origin *origin, uint32_t tid, uint32_t node, uint64_t weight)
{
    struct profile_thread thread = {origin, tid};
    struct profile_stack stack = {node, intern_set_find(&profile->threads, &thread, sizeof thread)};
    uint32_t number = intern_set_find(&profile->stacks, &stack, sizeof stack);
    if (!number && profile_is_full(profile)) {
        profile->lost++;
        profile_warn(profile, "it has as many distinct stacks as a profile can hold, and later ones are lost", false);
        return;
    }
    if (!number) {
        profile_add_origin(profile, origin);
        stack.thread = intern_set_add(&profile->threads, &thread, sizeof thread);
        number = intern_set_add(&profile->stacks, &stack, sizeof stack);
    }
    struct profile_totals *totals = intern_set_value(&profile->stacks, number);
    totals->samples++;
    totals->weight += weight;
}

void profile_warn(struct profile *profile, const char *text, bool makes_partial)
{
    profile->partial |= makes_partial;
    for (size_t i = 0; i < profile->warnings.count; i++)
        if (strcmp(profile->warnings.items[i], text) == 0)
            return;
    if (profile->warnings.count < PROFILE_MAX_WARNINGS)
        ARRAY_APPEND(&profile->warnings, copy_string(text));
}

void profile_warn_of_unnamed(struct profile *profile)
{
    const struct stack_table *table = profile->table;
    AUTO_INTERN_SET modules = {0};
    for (uint32_t entry = 1; entry <= intern_set_count(&table->failures); entry++) {
        uint32_t location = *(const uint32_t *)intern_set_key(&table->failures, entry);
        uint32_t module = stack_table_location(table, location)->module;
        if (!module || intern_set_find(&modules, &module, sizeof module))
            continue;
        intern_set_add(&modules, &module, sizeof module);
        AUTO_FREE char *text = format_string("%s has frames with no name: %s", stack_table_string(table, module),
                                             stack_table_failure(table, location));
        profile_warn(profile, text, false);
    }
}
