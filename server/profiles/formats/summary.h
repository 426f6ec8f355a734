/* What a profile says of its own worth. Any thread. */
#ifndef SERVER_PROFILES_FORMATS_SUMMARY_H
#define SERVER_PROFILES_FORMATS_SUMMARY_H

#include "server/profiles/profile.h"

#define SUMMARY_REGIONS 64

/* Where frames have no name: a module with no symbol for them, or memory that nobody reported. */
struct unresolved_region {
    const char *module; /* may be NULL */
    uint64_t start;     /* these two span the addresses that were seen */
    uint64_t size;
    uint64_t samples; /* with a frame there */
    uint64_t leaf_samples;
};

struct profile_summary {
    struct profile_totals totals;
    uint64_t truncated; /* these two count samples */
    uint64_t uncertain;
    double resolved_share; /* of the frames of all samples */
    double resolved_leaf_share;
    size_t region_count;
    struct unresolved_region regions[SUMMARY_REGIONS]; /* those with the most samples */
};

void profile_summarize(const struct profile *profile, struct profile_summary *summary);

/* The figures as one line of text. */
void summary_write_line(struct buffer *text, const struct profile *profile, const struct profile_summary *summary);

#endif
