#include "agent/pgo/methods.h"

#include <search.h>

#include "agent/host.h"
#include "agent/lifecycle.h"
#include "agent/pgo/memory.h"
#include "agent/pgo/names.h"

static const struct pgo_allocation *latest;
static void *by_method; /* a tree of the latest allocation of each */

ssize_t ringside_pgo_layout(struct ringside_pgo_entry *schema, size_t entries)
{
    return pgo_schema_lay_out(schema, entries);
}

ssize_t pgo_identify(struct pgo_method *method, const struct ringside_pgo_method *given,
                     const struct ringside_pgo_entry *schema, size_t entries)
{
    struct ringside_pgo_method copy;
    int error = options_copy(&copy, sizeof copy, given);
    if (!error)
        error = pgo_name_check(copy.name);
    if (!error)
        error = lifecycle_prepare();
    *method = (struct pgo_method){.name = copy.name, .id = copy.id, .code_hash = copy.code_hash};
    return error ? error : entries > UINT32_MAX ? -EOVERFLOW : pgo_schema_size(schema, entries);
}

static int compare_methods(const void *one_item, const void *other_item)
{
    const struct pgo_method *one = &((const struct pgo_allocation *)one_item)->method;
    const struct pgo_method *other = &((const struct pgo_allocation *)other_item)->method;
    if (one->id != other->id)
        return one->id < other->id ? -1 : 1;
    if (one->code_hash != other->code_hash)
        return one->code_hash < other->code_hash ? -1 : 1;
    return strcmp(one->name, other->name);
}

const struct pgo_allocation *pgo_allocations_all(void)
{
    return latest;
}

const struct pgo_allocation *pgo_allocations_of(const struct pgo_method *method)
{
    const struct pgo_allocation *const *found =
        tfind(&(struct pgo_allocation){.method = *method}, &by_method, compare_methods);
    return found ? *found : NULL;
}

/* Returns the counters of an earlier allocation that this schema is a part of, or NULL. */
static void *share(const struct pgo_method *method, size_t *places)
{
    for (const struct pgo_allocation *each = pgo_allocations_of(method); each; each = each->earlier_of_method) {
        if (!pgo_schema_is_part(method->schema, method->entries, each->method.schema, each->method.entries, places))
            continue;
        for (size_t i = 0; i < method->entries; i++)
            method->schema[i].offset = each->method.schema[places[i]].offset;
        return each->counters;
    }
    return NULL;
}

static struct pgo_allocation *copy_of(const struct pgo_method *method)
{
    size_t schema_bytes = method->entries * sizeof *method->schema, name_bytes = strlen(method->name) + 1;
    struct pgo_allocation *allocation = malloc(sizeof *allocation + schema_bytes + name_bytes);
    if (!allocation)
        return NULL;
    *allocation = (struct pgo_allocation){latest, pgo_allocations_of(method), *method, NULL};
    allocation->method.schema = (void *)(allocation + 1);
    for (size_t i = 0; i < method->entries; i++)
        allocation->method.schema[i] = method->schema[i];
    allocation->method.name = memcpy(allocation->method.schema + method->entries, method->name, name_bytes);
    pgo_schema_lay_out(allocation->method.schema, method->entries);
    return allocation;
}

static int allocate_afresh(const struct pgo_method *method, size_t bytes, void **counters)
{
    struct pgo_allocation *allocation = copy_of(method);
    struct pgo_allocation **place = allocation ? tsearch(allocation, &by_method, compare_methods) : NULL;
    struct pgo_record record = {PGO_RECORD_METHOD, .id = method->id, .code_hash = method->code_hash,
                                .entries = (uint32_t)method->entries};
    int error = place ? pgo_memory_append(record, method->name, method->schema, bytes, counters) : -ENOMEM;
    if (error) {
        if (place && *place == allocation)
            tdelete(allocation, &by_method, compare_methods);
        free(allocation);
        return error;
    }
    allocation->counters = *counters;
    latest = *place = allocation;
    pgo_schema_lay_out(method->schema, method->entries);
    return 0;
}

static int allocate(const struct ringside_pgo_method *given, struct ringside_pgo_entry *schema, size_t entries,
                    void **counters)
{
    PRESERVE_ERRNO;
    struct pgo_method method;
    ssize_t bytes = pgo_identify(&method, given, schema, entries);
    if (bytes < 0)
        return (int)bytes;
    method.schema = schema;
    method.entries = entries;
    size_t *places = malloc(MAX(entries, 1) * sizeof *places);
    if (!places)
        return -ENOMEM;
    agent_lock();
    *counters = share(&method, places);
    int error = *counters ? 0 : allocate_afresh(&method, (size_t)bytes, counters);
    agent_unlock();
    free(places);
    return error;
}

void *ringside_pgo_allocate(const struct ringside_pgo_method *method, struct ringside_pgo_entry *schema, size_t entries)
{
    void *counters = NULL;
    int error = allocate(method, schema, entries, &counters);
    return error ? fail_with(error) : counters;
}
