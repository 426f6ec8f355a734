#include "server/profiles/formats/summary.h"

#include <inttypes.h>

#include "server/base/limits.h"

/* Addresses in no known code are listed together by blocks of this size. */
#define UNKNOWN_BLOCK MIB

struct tally {
    struct unresolved_region region;
    uint32_t last_stack;
};

static void note_unresolved(struct intern_set *tallies, const struct stack_table *table,
                            const struct stack_location *location, uint32_t stack, uint64_t samples, bool is_leaf)
{
    uint64_t address = location->address, key[] = {location->mapping, location->mapping ? 0 : address / UNKNOWN_BLOCK};
    struct tally *tally = intern_set_value_of(tallies, key, sizeof key);
    struct unresolved_region *region = &tally->region;
    uint64_t last = tally->last_stack ? MAX(region->start + region->size - 1, address) : address;
    region->module = stack_table_string(table, location->module);
    region->start = tally->last_stack ? MIN(region->start, address) : address;
    region->size = last - region->start + 1;
    region->samples += tally->last_stack != stack ? samples : 0;
    region->leaf_samples += is_leaf ? samples : 0;
    tally->last_stack = stack;
}

static void keep_if_large(struct profile_summary *summary, const struct unresolved_region *region)
{
    size_t place = summary->region_count;
    summary->region_count = MIN(place + 1, SUMMARY_REGIONS);
    for (; place > 0 && summary->regions[place - 1].samples < region->samples; place--)
        if (place < SUMMARY_REGIONS)
            summary->regions[place] = summary->regions[place - 1];
    if (place < SUMMARY_REGIONS)
        summary->regions[place] = *region;
}

static double share(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole : 1;
}

void profile_summarize(const struct profile *profile, struct profile_summary *summary)
{
    *summary = (struct profile_summary){0};
    AUTO_INTERN_SET tallies = {.value_bytes = sizeof(struct tally)};
    uint64_t frames = 0, named_frames = 0, named_leaves = 0;
    for (uint32_t number = 1; number <= intern_set_count(&profile->stacks); number++) {
        const struct profile_stack *stack = intern_set_key(&profile->stacks, number);
        const struct profile_totals *totals = intern_set_value(&profile->stacks, number);
        uint32_t locations[LIMIT_STACK_FRAMES];
        struct stack_path path = stack_table_path(profile->table, stack->node, locations);
        bool uncertain = false;
        for (size_t i = 0; i < path.count; i++) {
            const struct stack_location *location = stack_table_location(profile->table, locations[i]);
            uint64_t named = stack_location_has_name(location) ? totals->samples : 0;
            named_frames += named;
            named_leaves += i == 0 ? named : 0;
            uncertain |= location->uncertain;
            if (!named)
                note_unresolved(&tallies, profile->table, location, number, totals->samples, i == 0);
        }
        frames += path.count * totals->samples;
        summary->totals.samples += totals->samples;
        summary->totals.weight += totals->weight;
        summary->truncated += path.truncated ? totals->samples : 0;
        summary->uncertain += uncertain ? totals->samples : 0;
    }
    summary->resolved_share = share(named_frames, frames);
    summary->resolved_leaf_share = share(named_leaves, summary->totals.samples);
    for (uint32_t number = 1; number <= intern_set_count(&tallies); number++)
        keep_if_large(summary, intern_set_value(&tallies, number));
}

void summary_write_line(struct buffer *text, const struct profile *profile, const struct profile_summary *summary)
{
    /* Rounded down, so that 100% means all. */
    unsigned hundredths = (unsigned)(summary->resolved_share * 10000);
    buffer_printf(text,
                  "%" PRIu64 " samples (%s, %u Hz, %s), %" PRIu64 " lost, %" PRIu64 " truncated, %" PRIu64
                  " uncertain, %u.%02u%% of frames resolved%s",
                  summary->totals.samples, profile_mode_names[profile->options.mode], profile->options.frequency,
                  profile->sampler[0] ? profile->sampler : "no sampler", profile->lost, summary->truncated,
                  summary->uncertain, hundredths / 100, hundredths % 100, profile->partial ? ", partial" : "");
}
