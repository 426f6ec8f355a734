/* Samples, added up by stack and thread, so that its size follows what is distinct. For one thread at a time. */
#ifndef SERVER_PROFILES_PROFILE_H
#define SERVER_PROFILES_PROFILE_H

#include "server/sampling/options.h"
#include "server/stacks/table.h"

#define PROFILE_MAX_WARNINGS 32

struct profile_thread {
    struct origin *origin;
    uint64_t tid;
};

struct profile_stack {
    uint32_t node;
    uint32_t thread;
};

struct profile_totals {
    uint64_t samples;
    uint64_t weight;
};

struct profile {
    struct profile_options options;
    char sampler[32]; /* empty if none ran */
    int64_t from;
    int64_t to;
    uint64_t lost;
    bool partial; /* some of the time that was asked for is missing; a warning says why */
    ARRAY_OF(char *) warnings;

    struct stack_table *table;
    ARRAY_OF(struct origin *) origins;
    struct intern_set threads; /* of struct profile_thread */
    struct intern_set stacks;  /* of struct profile_stack, each with its totals */
};

struct profile *profile_create(struct profile_options options);
void profile_destroy(struct profile *profile); /* NULL is ignored */

void profile_add_origin(struct profile *profile, struct origin *origin);
bool profile_is_full(const struct profile *profile);

/* A sample for which there is no room counts as lost. */
void profile_add(struct profile *profile, struct origin *origin, uint32_t tid, uint32_t node, uint64_t weight);

void profile_warn(struct profile *profile, const char *text, bool makes_partial);

/* Once it has all its stacks: a warning for each module that the symbolizer failed on. */
void profile_warn_of_unnamed(struct profile *profile);

static inline uint64_t profile_period(const struct profile *profile)
{
    return SECOND / MAX(profile->options.frequency, 1);
}

/* For formats that have only a count: a sample that stands for several periods counts as several. */
static inline uint64_t profile_periods(const struct profile *profile, uint64_t weight)
{
    return MAX(weight / profile_period(profile) + (weight % profile_period(profile) > profile_period(profile) / 2), 1);
}

#endif
