#include "proto/pgo/method.h"

#include "proto/atomics.h"

/* Leaves room to add up the weights of many runs. */
#define MAX_WEIGHED_CALLS (UINT64_C(1) << 44)

bool pgo_method_start(struct pgo_method *method, const struct ringside_pgo_entry *schema, size_t entries)
{
    method->schema = malloc(MAX(entries, 1) * sizeof *schema);
    method->data = calloc(MAX(entries, 1), sizeof *method->data);
    method->entries = method->schema && method->data ? entries : 0;
    for (size_t i = 0; i < method->entries; i++) {
        method->schema[i] = schema[i];
        if (!pgo_holds_counters(schema[i].kind) || schema[i].count == 0)
            continue;
        method->data[i].counters = calloc(schema[i].count, sizeof(uint64_t));
        if (!method->data[i].counters)
            return false;
        method->data[i].count = schema[i].count;
    }
    return method->entries == entries;
}

void pgo_method_free(struct pgo_method *method)
{
    for (size_t i = 0; i < method->entries; i++) {
        free(method->data[i].counters);
        free(method->data[i].samples);
    }
    free(method->data);
    free(method->schema);
}

/* ---- Samples ---- */

static int by_identity(const void *one_item, const void *other_item)
{
    const struct pgo_sample *one = one_item, *other = other_item;
    if (one->value != other->value)
        return one->value < other->value ? -1 : 1;
    return one->name && other->name ? strcmp(one->name, other->name) : !one->name - !other->name;
}

static int by_weight(const void *one_item, const void *other_item)
{
    const struct pgo_sample *one = one_item, *other = other_item;
    return one->weight == other->weight ? by_identity(one, other) : one->weight > other->weight ? -1 : 1;
}

static void fold(struct pgo_data *data)
{
    if (!data->samples || data->count == 0)
        return;
    qsort(data->samples, data->count, sizeof *data->samples, by_identity);
    struct pgo_sample *last = data->samples;
    for (size_t i = 1; i < data->count; i++) {
        if (by_identity(last, &data->samples[i]) == 0)
            last->weight = pgo_saturating_sum(last->weight, data->samples[i].weight);
        else
            *++last = data->samples[i];
    }
    data->count = (size_t)(last - data->samples) + 1;
    qsort(data->samples, data->count, sizeof *data->samples, by_weight);
}

void pgo_method_fold(struct pgo_method *method)
{
    for (size_t i = 0; i < method->entries; i++)
        fold(&method->data[i]);
}

void pgo_method_visit_handles(struct pgo_method *method, pgo_handle_visitor *visit, void *context)
{
    for (size_t i = 0; i < method->entries; i++) {
        enum pgo_subject subject = pgo_subject_of(method->schema[i].kind);
        for (size_t sample = 0; subject != PGO_VALUES && sample < method->data[i].count; sample++)
            visit(subject, &method->data[i].samples[sample], context);
    }
}

__uint128_t pgo_total_weight(const struct pgo_data *data)
{
    __uint128_t total = 0;
    for (size_t i = 0; i < data->count; i++)
        total += data->samples[i].weight;
    return total;
}

uint32_t pgo_likelihood(const struct ringside_pgo_entry *entry, const struct pgo_sample *sample, __uint128_t total)
{
    uint32_t whole = pgo_role_of(entry->kind) == PGO_LIKELY ? MIN(entry->other & 0xFF, 100) : 100;
    return total ? (uint32_t)((__uint128_t)sample->weight * whole / total) : 0;
}

/* ---- From counters ---- */

static uint64_t load_element(const struct ringside_pgo_entry *entry, const void *counters, size_t index)
{
    const void *first = (const uint8_t *)counters + entry->offset;
    /* Pairs with the release in ringside_pgo_sample_*: a slot is filled before the count says so. */
    return pgo_element_bytes(entry->kind) == 4 ? load_acquire((const uint32_t *)first + index)
                                               : load_acquire((const uint64_t *)first + index);
}

bool pgo_table_read(const struct ringside_pgo_entry *schema, size_t index, const void *counters, struct pgo_data *data)
{
    const struct ringside_pgo_entry *entry = &schema[index];
    uint64_t calls = pgo_role_of(entry->kind) == PGO_TABLE ? load_element(entry - 1, counters, 0) : 0;
    /* 0 is a value like any other, so only the count says which of such a table's slots are in use. */
    bool of_values = pgo_subject_of(entry->kind) == PGO_VALUES;
    size_t slots = of_values ? MIN(calls, entry->count) : entry->count;
    *data = (struct pgo_data){.samples = malloc(MAX(slots, 1) * sizeof *data->samples)};
    if (!data->samples)
        return false;
    for (size_t slot = 0; slot < slots; slot++) {
        uint64_t value = load_element(entry, counters, slot);
        if (of_values || value != 0)
            data->samples[data->count++] = (struct pgo_sample){.value = value};
    }
    for (size_t i = 0; i < data->count; i++)
        data->samples[i].weight = MAX(MIN(calls, MAX_WEIGHED_CALLS), data->count) * PGO_CALL_WEIGHT / data->count;
    fold(data);
    return true;
}

bool pgo_method_read(struct pgo_method *method, const void *counters)
{
    for (size_t i = 0; i < method->entries; i++) {
        struct pgo_data *data = &method->data[i];
        if (pgo_holds_samples(method->schema[i].kind) && !pgo_table_read(method->schema, i, counters, data))
            return false;
        for (size_t element = 0; data->counters && element < data->count; element++)
            data->counters[element] = load_element(&method->schema[i], counters, element);
    }
    return true;
}

/* ---- To counters ---- */

static void store_element(const struct ringside_pgo_entry *entry, void *counters, size_t index, uint64_t value)
{
    void *first = (uint8_t *)counters + entry->offset;
    if (pgo_element_bytes(entry->kind) == 4)
        ((uint32_t *)first)[index] = (uint32_t)MIN(value, UINT32_MAX);
    else
        ((uint64_t *)first)[index] = value;
}

static void write_table(const struct pgo_method *method, size_t index, void *counters)
{
    const struct ringside_pgo_entry *entry = &method->schema[index];
    const struct pgo_data *data = &method->data[index];
    __uint128_t total = pgo_total_weight(data), so_far = 0;
    size_t slots = (size_t)MIN(total / PGO_CALL_WEIGHT, entry->count), slot = 0;
    if (entry->kind == RINGSIDE_PGO_VALUE_TABLE)
        slots = MIN(load_element(entry - 1, counters, 0), entry->count);
    for (size_t i = 0; total > 0 && i < data->count; i++) {
        so_far += data->samples[i].weight;
        for (size_t end = (size_t)((so_far * slots + total / 2) / total); slot < end; slot++)
            store_element(entry, counters, slot, data->samples[i].value);
    }
}

void pgo_method_write(const struct pgo_method *method, void *counters)
{
    for (size_t i = 0; i < method->entries; i++) {
        const struct pgo_data *data = &method->data[i];
        if (data->samples)
            write_table(method, i, counters);
        for (size_t element = 0; data->counters && element < data->count; element++)
            store_element(&method->schema[i], counters, element, data->counters[element]);
    }
}

/* ---- Sums ---- */

static bool add_data(struct pgo_data *data, const struct pgo_data *other)
{
    for (size_t i = 0; data->counters && i < data->count; i++)
        data->counters[i] = pgo_saturating_sum(data->counters[i], other->counters[i]);
    if (!other->samples || other->count == 0)
        return true;
    struct pgo_sample *samples = realloc(data->samples, (data->count + other->count) * sizeof *samples);
    if (!samples)
        return false;
    memcpy(samples + data->count, other->samples, other->count * sizeof *samples);
    data->samples = samples;
    data->count += other->count;
    return true;
}

bool pgo_method_add(struct pgo_method *method, const struct pgo_method *other, const size_t *places)
{
    for (size_t i = 0; i < method->entries; i++)
        if (!add_data(&method->data[i], &other->data[places ? places[i] : i]))
            return false;
    return true;
}

uint64_t pgo_method_weight(const struct pgo_method *method)
{
    uint64_t weight = 0;
    for (size_t i = 0; i < method->entries; i++)
        for (size_t element = 0; method->data[i].counters && element < method->data[i].count; element++)
            weight = pgo_saturating_sum(weight, method->data[i].counters[element]);
    return weight;
}
