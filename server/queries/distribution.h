/*
 * The least, greatest, mean and quantiles of numbers of one type. It keeps the first LIMIT_EXACT_QUANTILE_VALUES, and
 * with more it counts them in buckets whose width is a fixed share of their value. For one thread at a time.
 */
#ifndef SERVER_QUERIES_DISTRIBUTION_H
#define SERVER_QUERIES_DISTRIBUTION_H

#include "server/base/allocate.h"
#include "server/queries/ranked.h"

/* Begin with `type` and `memory`, and the rest zero. */
struct distribution {
    enum ringside_type type;
    size_t *memory; /* what it allocates is added here */

    uint64_t count;
    uint64_t least; /* ranks */
    uint64_t greatest;
    __int128_t integer_sum;
    double real_sum; /* with the next, as Neumaier has it */
    double real_sum_lost;
    bool is_sum_scaled; /* both are, from when the sum would have overflowed */

    ARRAY_OF(uint64_t) ranks;
    bool is_sorted;
    uint64_t **pages; /* of buckets, by sign and exponent; NULL while it is exact */
};

/* Not NaN. */
void distribution_add(struct distribution *distribution, const struct field_value *value);
void distribution_clear(struct distribution *distribution);

/* These need a value to have been added. */
double distribution_mean(const struct distribution *distribution);

/* The least value that this share of them do not exceed. */
struct field_value distribution_quantile(struct distribution *distribution, double share);

/* How far a quantile may be from the true one, as a share of that. */
double distribution_error(const struct distribution *distribution);

#endif
