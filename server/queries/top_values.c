#include "server/queries/top_values.h"

#include <math.h>
#include <xxhash.h>

#include "server/base/allocate.h"
#include "server/base/limits.h"

#define SLOTS_FOR_A_VALUE 4
#define FIRST_CAPACITY 32

static uint32_t kept_length(uint32_t length)
{
    return length == NULL_LENGTH ? 0 : MIN(length, LIMIT_TOP_TEXT_BYTES);
}

/* Texts are told apart by 64 bits of hash alone. Among so few at once, two never share one by chance. */
static inline struct counted_value *find_slot(const struct top_values *top, uint64_t key)
{
    for (size_t index = (key ^ key >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> 40;; index++) {
        struct counted_value *slot = &top->slots[index & (top->capacity - 1)];
        if (slot->key == key || slot->count == 0)
            return slot;
    }
}

static void drop_text(struct top_values *top, struct kept_text *text)
{
    *top->memory -= text ? sizeof *text + kept_length(text->length) : 0;
    free(text);
}

/* Moves those that may have come more than `error` times to the first slots, and forgets the others. */
static void gather(struct top_values *top)
{
    top->count = 0;
    for (size_t i = 0; i < top->capacity; i++) {
        struct counted_value value = top->slots[i];
        bool stays = value.count + value.missed > top->error;
        if (value.text && !stays)
            drop_text(top, value.text);
        top->slots[top->count] = value;
        top->count += stays;
    }
}

static size_t count_above(const struct counted_value *values, size_t count, uint64_t floor)
{
    size_t above = 0;
    for (size_t i = 0; i < count; i++)
        above += values[i].count + values[i].missed > floor;
    return above;
}

static void make_room(struct top_values *top)
{
    if (top->slots && top->count == LIMIT_TOP_VALUES_COUNTED) {
        uint64_t step = 1;
        while (count_above(top->slots, top->capacity, top->error + step) > LIMIT_TOP_VALUES_COUNTED / 2)
            step *= 2;
        top->error += step;
    }
    if (top->slots)
        gather(top);
    struct counted_value *old = top->slots;
    size_t capacity = MIN(MAX(4 * top->capacity, FIRST_CAPACITY), SLOTS_FOR_A_VALUE * (size_t)LIMIT_TOP_VALUES_COUNTED);
    *top->memory += (capacity - top->capacity) * sizeof *old;
    top->capacity = capacity;
    top->slots = allocate_zeroed(capacity * sizeof *old);
    for (size_t i = 0; old && i < top->count; i++)
        *find_slot(top, old[i].key) = old[i];
    free(old);
}

static struct kept_text *keep_text(struct top_values *top, const struct field_value *value)
{
    uint32_t kept = kept_length(value->length);
    struct kept_text *text = allocate(sizeof *text + kept);
    *top->memory += sizeof *text + kept;
    text->length = value->bytes ? value->length : NULL_LENGTH;
    if (value->bytes)
        memcpy(text->bytes, value->bytes, kept);
    return text;
}

static inline uint64_t key_of(const struct field_value *value)
{
    if (field_type_is_text(value->type))
        return value->bytes ? XXH3_64bits(value->bytes, value->length) : 0;
    return field_type_is_real(value->type) && isnan(value->real) ? rank_of_real(NAN) : rank_of(value);
}

void top_values_add(struct top_values *top, const struct field_value *value)
{
    uint64_t key = key_of(value);
    struct counted_value *slot = top->slots ? find_slot(top, key) : NULL;
    if (slot && slot->count > 0) {
        slot->count++;
        return;
    }
    if (!slot || SLOTS_FOR_A_VALUE * top->count == top->capacity) {
        make_room(top);
        slot = find_slot(top, key);
    }
    *slot = (struct counted_value){key, 1, top->error, field_type_is_text(top->type) ? keep_text(top, value) : NULL};
    top->count++;
}

void top_values_clear(struct top_values *top)
{
    for (size_t i = 0; i < top->capacity; i++)
        free(top->slots[i].text);
    free(top->slots);
}

/* Equal counts go by value, so that one question always has one answer. */
static int by_count(const void *left, const void *right)
{
    const struct counted_value *a = left, *b = right;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    if (!a->text)
        return (a->key > b->key) - (a->key < b->key);
    int order = memcmp(a->text->bytes, b->text->bytes, MIN(kept_length(a->text->length), kept_length(b->text->length)));
    return order ? order : (a->text->length > b->text->length) - (a->text->length < b->text->length);
}

void top_values_sort(struct top_values *top)
{
    if (!top->slots)
        return;
    gather(top);
    top->capacity = top->count;
    qsort(top->slots, top->count, sizeof *top->slots, by_count);
}

struct field_value top_values_value(const struct top_values *top, size_t index, bool *is_cut)
{
    const struct kept_text *text = top->slots[index].text;
    *is_cut = text && text->length != NULL_LENGTH && text->length > LIMIT_TOP_TEXT_BYTES;
    if (!text)
        return value_of_rank(top->type, top->slots[index].key);
    return (struct field_value){
        .type = top->type,
        .bytes = text->length == NULL_LENGTH ? NULL : text->bytes,
        .length = kept_length(text->length),
    };
}
