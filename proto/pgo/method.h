/*
 * What is known of one method, copied out of its counters or read from a file, in a form that can be added up. Any
 * thread. A function that returns false has found no memory.
 */
#ifndef PROTO_PGO_METHOD_H
#define PROTO_PGO_METHOD_H

#include "proto/pgo/schema.h"

/* One call's weight. A slot stands for its share of a histogram's count, which is seldom a whole number of calls. */
#define PGO_CALL_WEIGHT 256

struct pgo_sample {
    const char *name; /* of a handle, or NULL */
    uint64_t value;   /* or the handle; 0 where only names mean anything */
    uint64_t weight;
};

/* Of one entry: `samples` if pgo_holds_samples, else `counters`. */
struct pgo_data {
    size_t count;
    uint64_t *counters;
    struct pgo_sample *samples;
};

/* It does not own its name, or those of its samples. */
struct pgo_method {
    const char *name;
    uint64_t id;
    uint64_t code_hash;
    size_t entries;
    struct ringside_pgo_entry *schema;
    struct pgo_data *data;
};

/* Gives the method a copy of a valid schema, and no counts yet. Free it even if this fails. */
bool pgo_method_start(struct pgo_method *method, const struct ringside_pgo_entry *schema, size_t entries);
void pgo_method_free(struct pgo_method *method);

/* Copies counters that may be changing. Samples get no names. */
bool pgo_method_read(struct pgo_method *method, const void *counters);

/* The same for the samples of one entry, the heaviest first. The caller frees `data->samples`. */
bool pgo_table_read(const struct ringside_pgo_entry *schema, size_t index, const void *counters, struct pgo_data *data);

/* The reverse of pgo_method_read, into zeroed memory: each sample gets its share of the table's slots. */
void pgo_method_write(const struct pgo_method *method, void *counters);

/* Adds entry `places[i]` of `other` to entry i; with `places` NULL, entry i. Call pgo_method_fold after the last. */
bool pgo_method_add(struct pgo_method *method, const struct pgo_method *other, const size_t *places);

/* Makes one of the samples that have the same name and value, and puts the heaviest first. */
void pgo_method_fold(struct pgo_method *method);

/* Calls `visit` for each sample that is a handle. It may change the name and the value. */
typedef void pgo_handle_visitor(enum pgo_subject subject, struct pgo_sample *sample, void *context);
void pgo_method_visit_handles(struct pgo_method *method, pgo_handle_visitor *visit, void *context);

/* The sum of its counts, which says how hot it is. */
uint64_t pgo_method_weight(const struct pgo_method *method);

/* What pgo_likelihood divides by. */
__uint128_t pgo_total_weight(const struct pgo_data *data);

/* In percent, rounded down. */
uint32_t pgo_likelihood(const struct ringside_pgo_entry *entry, const struct pgo_sample *sample, __uint128_t total);

static inline uint64_t pgo_saturating_sum(uint64_t one, uint64_t other)
{
    return one + other < one ? UINT64_MAX : one + other;
}

#endif
