/*
 * What the baseline counts, in memory that Ringside provides, and what the optimizer makes of it. The manual's pgo.md
 * walks through profile.c. All dynamic functions from one `fn` expression share that function's counters.
 */
#ifndef JIT_PROFILE_H
#define JIT_PROFILE_H

#include "compiler/compiler.h"

/* Names the classes, loads --load-profile, and sees to --save-profile at exit. */
void profile_start(void);

/* Returns the counters for newly compiled code, and lays its schema out in them. NULL if it has no schema. */
uint8_t *profile_allocate(uint32_t function, struct compiler_output *output);

/* Called by baseline code. */
void profile_sample_class(uint64_t *count, uint64_t *table, value subject);

/* The two below answer from a copy of each function's counters, which is kept until the next call of this. */
void profile_refresh(void);
struct site_profile profile_of_site(uint32_t function, uint32_t site);
bool profile_was_hot(uint32_t function); /* by a loaded profile */

#endif
