#include "server/queries/distribution.h"

#include <math.h>

#include "server/base/limits.h"
#include "server/exports/values.h"

/* A bucket is the first bits of a double: its sign and exponent choose the page, and so many more the place there. */
#define PLACE_BITS 7
#define PLACES (1 << PLACE_BITS)
#define PAGES 4096
#define BUCKET_SHIFT (52 - PLACE_BITS)

/* Half a bucket's width, 1/256, and a little for rounding. */
#define RELATIVE_ERROR 0.004

/* Scaled by this, no count of doubles has a sum that overflows. */
#define SUM_SCALE 0x1p-65

static inline void count_in_bucket(struct distribution *distribution, const struct field_value *value)
{
    uint64_t bucket = rank_of_real(value_as_real(value)) >> BUCKET_SHIFT;
    uint64_t **page = &distribution->pages[bucket / PLACES];
    if (!*page) {
        *page = allocate_zeroed(PLACES * sizeof **page);
        *distribution->memory += PLACES * sizeof **page;
    }
    ++(*page)[bucket % PLACES];
}

static void give_up_exactness(struct distribution *distribution)
{
    distribution->pages = allocate_zeroed(PAGES * sizeof(uint64_t *));
    *distribution->memory += PAGES * sizeof(uint64_t *);
    *distribution->memory -= distribution->ranks.count * sizeof(uint64_t);
    for (size_t i = 0; i < distribution->ranks.count; i++) {
        struct field_value value = value_of_rank(distribution->type, distribution->ranks.items[i]);
        count_in_bucket(distribution, &value);
    }
    free(distribution->ranks.items);
    memset(&distribution->ranks, 0, sizeof distribution->ranks);
}

static inline void add_to_sum(struct distribution *distribution, const struct field_value *value)
{
    if (!field_type_is_real(value->type)) {
        distribution->integer_sum +=
            field_type_is_signed(value->type) ? value->signed_number : (__int128_t)value->number;
        return;
    }
    if (!distribution->is_sum_scaled && isinf(distribution->real_sum + value->real)) {
        distribution->is_sum_scaled = true;
        distribution->real_sum *= SUM_SCALE;
        distribution->real_sum_lost *= SUM_SCALE;
    }
    double term = distribution->is_sum_scaled ? value->real * SUM_SCALE : value->real;
    double before = distribution->real_sum, sum = before + term;
    distribution->real_sum_lost += fabs(before) >= fabs(term) ? before - sum + term : term - sum + before;
    distribution->real_sum = sum;
}

void distribution_add(struct distribution *distribution, const struct field_value *value)
{
    uint64_t rank = rank_of(value);
    distribution->least = distribution->count++ ? MIN(distribution->least, rank) : rank;
    distribution->greatest = MAX(distribution->greatest, rank);
    add_to_sum(distribution, value);
    if (distribution->ranks.count == LIMIT_EXACT_QUANTILE_VALUES)
        give_up_exactness(distribution);
    if (distribution->pages) {
        count_in_bucket(distribution, value);
    } else {
        ARRAY_APPEND(&distribution->ranks, rank);
        *distribution->memory += sizeof rank;
    }
}

void distribution_clear(struct distribution *distribution)
{
    for (size_t i = 0; distribution->pages && i < PAGES; i++)
        free(distribution->pages[i]);
    free(distribution->pages);
    free(distribution->ranks.items);
}

double distribution_mean(const struct distribution *distribution)
{
    if (!field_type_is_real(distribution->type))
        return (double)((long double)distribution->integer_sum / (long double)distribution->count);
    double lost = isfinite(distribution->real_sum) ? distribution->real_sum_lost : 0;
    double mean = (distribution->real_sum + lost) / (double)distribution->count;
    return distribution->is_sum_scaled ? mean / SUM_SCALE : mean;
}

static uint64_t bucket_at(const struct distribution *distribution, uint64_t index)
{
    for (uint64_t bucket = 0;; bucket++) {
        const uint64_t *page = distribution->pages[bucket / PLACES];
        if (!page)
            bucket += PLACES - 1;
        else if (index < page[bucket % PLACES])
            return bucket;
        else
            index -= page[bucket % PLACES];
    }
}

/* Its middle; but zero and the infinities stand at the edge of theirs, as does an integer that is alone in one. */
static uint64_t rank_for_bucket(const struct distribution *distribution, uint64_t bucket)
{
    uint64_t start = bucket << BUCKET_SHIFT, width = UINT64_C(1) << BUCKET_SHIFT;
    double edge = real_of_rank(start & RANK_SIGN ? start : start + width - 1);
    double middle = edge == 0 || isinf(edge) ? edge : real_of_rank(start + width / 2 - !(start & RANK_SIGN));
    if (field_type_is_real(distribution->type))
        return rank_of_real(middle);
    if (field_type_is_signed(distribution->type))
        return middle >= 0x1p63 ? UINT64_MAX : (uint64_t)(int64_t)MAX(middle, -0x1p63) ^ RANK_SIGN;
    return middle >= 0x1p64 ? UINT64_MAX : (uint64_t)middle;
}

static int by_rank(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

struct field_value distribution_quantile(struct distribution *distribution, double share)
{
    /* The share is taken as the decimal that was typed: 0.07 of 100 is 7, though the double is a little more. */
    const uint64_t whole = 1000000000000;
    uint64_t parts = (uint64_t)(share * (double)whole + 0.5);
    uint64_t position = (uint64_t)(((__uint128_t)parts * distribution->count + whole - 1) / whole);
    if (position <= 1 || position == distribution->count)
        return value_of_rank(distribution->type, position <= 1 ? distribution->least : distribution->greatest);
    if (distribution->pages) {
        uint64_t rank = rank_for_bucket(distribution, bucket_at(distribution, position - 1));
        return value_of_rank(distribution->type, MIN(MAX(rank, distribution->least), distribution->greatest));
    }
    if (!distribution->is_sorted)
        qsort(distribution->ranks.items, distribution->ranks.count, sizeof(uint64_t), by_rank);
    distribution->is_sorted = true;
    return value_of_rank(distribution->type, distribution->ranks.items[position - 1]);
}

double distribution_error(const struct distribution *distribution)
{
    return distribution->pages ? RELATIVE_ERROR : 0;
}
