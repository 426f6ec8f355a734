/*
 * The most frequent values of one type. It counts LIMIT_TOP_VALUES_COUNTED at once; with more, it forgets the rarer
 * half, as Misra and Gries do, and remembers how often a forgotten value may have come. For one thread at a time.
 */
#ifndef SERVER_QUERIES_TOP_VALUES_H
#define SERVER_QUERIES_TOP_VALUES_H

#include "server/queries/ranked.h"

struct counted_value {
    uint64_t key;    /* a rank, or the hash of a text */
    uint64_t count;  /* since it was last taken in; 0 in a free slot */
    uint64_t missed; /* at most so many came before that */
    struct kept_text {
        uint32_t length; /* of the whole; NULL_LENGTH for null */
        uint8_t bytes[]; /* the first LIMIT_TOP_TEXT_BYTES */
    } * text;
};

/* Begin with `type` and `memory`, and the rest zero. */
struct top_values {
    enum ringside_type type;
    size_t *memory; /* what it allocates is added here */
    uint64_t error; /* no count is short by more, and no value that is not counted came more often */
    struct counted_value *slots;
    size_t capacity;
    size_t count;
};

void top_values_add(struct top_values *top, const struct field_value *value);
void top_values_clear(struct top_values *top);

/* After the last add: puts the `count` values in the first slots, the most frequent first. */
void top_values_sort(struct top_values *top);

/* A long text is cut. */
struct field_value top_values_value(const struct top_values *top, size_t index, bool *is_cut);

#endif
