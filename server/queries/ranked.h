/* Any number of a field as 64 bits that sort as the numbers do, so that one code serves every type exactly. */
#ifndef SERVER_QUERIES_RANKED_H
#define SERVER_QUERIES_RANKED_H

#include "proto/payload.h"

#define RANK_SIGN (UINT64_C(1) << 63)

static inline uint64_t rank_of_real(double real)
{
    uint64_t bits;
    real += 0.0; /* makes -0 into 0 */
    memcpy(&bits, &real, sizeof bits);
    return bits & RANK_SIGN ? ~bits : bits | RANK_SIGN;
}

static inline double real_of_rank(uint64_t rank)
{
    double real;
    uint64_t bits = rank & RANK_SIGN ? rank ^ RANK_SIGN : ~rank;
    memcpy(&real, &bits, sizeof real);
    return real;
}

static inline uint64_t rank_of(const struct field_value *value)
{
    if (field_type_is_real(value->type))
        return rank_of_real(value->real);
    return field_type_is_signed(value->type) ? value->number ^ RANK_SIGN : value->number;
}

static inline struct field_value value_of_rank(enum ringside_type type, uint64_t rank)
{
    if (field_type_is_real(type))
        return (struct field_value){.type = type, .real = real_of_rank(rank)};
    return (struct field_value){.type = type, .number = field_type_is_signed(type) ? rank ^ RANK_SIGN : rank};
}

#endif
