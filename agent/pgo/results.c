/* What has been learned, in this run and in loaded ones: for a compiler to read, and for files. */
#include <pthread.h>

#include "agent/host.h"
#include "agent/lifecycle.h"
#include "agent/pgo/methods.h"
#include "agent/pgo/names.h"
#include "proto/pgo/file.h"

/* Guarded by the agent's lock. Its names are never freed. */
static struct pgo_profile loaded;

/* ---- Reading ---- */

static bool covers(const struct pgo_method *whole, const struct pgo_method *part, size_t *places)
{
    return whole->code_hash == part->code_hash &&
           pgo_schema_is_part(part->schema, part->entries, whole->schema, whole->entries, places);
}

/* These two return their source if it had a part in the sum, else 0, or an error. */
static int add_live(struct pgo_method *sum, size_t *places)
{
    int result = 0;
    for (const struct pgo_allocation *each = pgo_allocations_of(sum); each; each = each->earlier_of_method) {
        if (!covers(&each->method, sum, places))
            continue;
        CLEANUP(pgo_method_free) struct pgo_method live = {0};
        if (!pgo_method_start(&live, each->method.schema, each->method.entries) ||
            !pgo_method_read(&live, each->counters) || !pgo_method_add(sum, &live, places))
            return -ENOMEM;
        result = RINGSIDE_PGO_LIVE;
    }
    return result;
}

static int add_loaded(struct pgo_method *sum, size_t *places, bool *knows_name)
{
    int result = 0;
    for (size_t i = pgo_profile_find(&loaded, sum->name);
         i < loaded.count && strcmp(loaded.methods[i].name, sum->name) == 0; i++) {
        *knows_name = true;
        if (!covers(&loaded.methods[i], sum, places))
            continue;
        if (!pgo_method_add(sum, &loaded.methods[i], places))
            return -ENOMEM;
        result = RINGSIDE_PGO_LOADED;
    }
    return result;
}

static int add_all(struct pgo_method *sum, size_t *places)
{
    bool knows_name = false;
    agent_lock();
    int live = add_live(sum, places), from_files = add_loaded(sum, places, &knows_name);
    pgo_method_visit_handles(sum, pgo_resolve_sample, NULL);
    agent_unlock();
    if (live < 0 || from_files < 0)
        return -ENOMEM;
    return live || from_files ? live | from_files : knows_name ? -ESTALE : -ENOENT;
}

int ringside_pgo_read(const struct ringside_pgo_method *method, struct ringside_pgo_entry *schema, size_t entries,
                      void *data, size_t size)
{
    PRESERVE_ERRNO;
    CLEANUP(pgo_method_free) struct pgo_method sum;
    ssize_t bytes = pgo_identify(&sum, method, schema, entries);
    if (bytes < 0)
        return (int)bytes;
    if (!data || (uintptr_t)data % sizeof(uint64_t) != 0)
        return -EINVAL;
    if ((size_t)bytes > size)
        return -ERANGE;
    size_t *places = malloc(MAX(entries, 1) * sizeof *places);
    int sources = places && pgo_method_start(&sum, schema, entries) ? add_all(&sum, places) : -ENOMEM;
    free(places);
    if (sources < 0)
        return sources;
    pgo_schema_lay_out(schema, entries);
    pgo_schema_lay_out(sum.schema, entries);
    pgo_method_fold(&sum);
    pgo_method_write(&sum, memset(data, 0, (size_t)bytes));
    return sources;
}

ssize_t ringside_pgo_likeliest(const struct ringside_pgo_entry *schema, size_t index, const void *data,
                               struct ringside_pgo_likely *likely, size_t capacity)
{
    PRESERVE_ERRNO;
    if (!schema || !data || (!likely && capacity > 0) || !pgo_holds_samples(schema[index].kind))
        return -EINVAL;
    const struct ringside_pgo_entry *entry = &schema[index];
    if (pgo_role_of(entry->kind) == PGO_TABLE && (index == 0 || pgo_schema_size(entry - 1, 2) < 0))
        return -EINVAL;
    struct pgo_data table;
    if (!pgo_table_read(schema, index, data, &table))
        return -ENOMEM;
    __uint128_t total = pgo_total_weight(&table);
    size_t count = 0;
    for (const struct pgo_sample *sample = table.samples; sample < table.samples + table.count; sample++)
        if (count < capacity &&
            (pgo_subject_of(entry->kind) == PGO_VALUES || sample->value >= RINGSIDE_PGO_FIRST_HANDLE))
            likely[count++] = (struct ringside_pgo_likely){sample->value, pgo_likelihood(entry, sample, total)};
    free(table.samples);
    return (ssize_t)count;
}

/* ---- Files ---- */

/* The lock is taken for one method at a time, so that a long save holds up no compiler. */
static bool copy_live(struct pgo_profile *profile)
{
    agent_lock();
    const struct pgo_allocation *latest = pgo_allocations_all();
    agent_unlock();
    profile->runs = 1;
    for (const struct pgo_allocation *each = latest; each; each = each->earlier) {
        struct pgo_method *method = pgo_profile_append(profile, &each->method);
        if (!method || !pgo_method_read(method, each->counters))
            return false;
        agent_lock();
        pgo_method_visit_handles(method, pgo_name_sample, NULL);
        agent_unlock();
    }
    return true;
}

static bool copy_loaded(struct pgo_profile *profile)
{
    bool copied = true;
    agent_lock();
    profile->runs = pgo_saturating_sum(profile->runs, loaded.runs);
    for (size_t i = 0; copied && i < loaded.count; i++) {
        struct pgo_method *method = pgo_profile_append(profile, &loaded.methods[i]);
        copied = method && pgo_method_add(method, &loaded.methods[i], NULL);
    }
    agent_unlock();
    return copied;
}

static int save(const char *path, unsigned sources)
{
    AUTO_PGO_PROFILE profile = {0};
    if (sources == 0 || (sources & ~(unsigned)(RINGSIDE_PGO_LIVE | RINGSIDE_PGO_LOADED)))
        return -EINVAL;
    if (((sources & RINGSIDE_PGO_LIVE) && !copy_live(&profile)) ||
        ((sources & RINGSIDE_PGO_LOADED) && !copy_loaded(&profile)))
        return -ENOMEM;
    AUTO_FREE uint8_t *bytes = NULL;
    ssize_t size = pgo_encode(&profile, &bytes);
    if (size < 0)
        return (int)size;
    return (uint64_t)size > host_file_size_limit() ? -EFBIG : pgo_file_write(path, bytes, (size_t)size);
}

static int load(const char *path, unsigned sources)
{
    (void)sources;
    AUTO_PGO_PROFILE profile = {0};
    int error = pgo_file_read(&profile, path, &(const char *){NULL});
    if (error)
        return error;
    agent_lock();
    bool absorbed = pgo_profile_absorb(&loaded, &profile);
    /* It is sorted even if this fails, and a reader adds up what was left apart. */
    pgo_profile_merge(&loaded);
    agent_unlock();
    return absorbed ? 0 : -ENOMEM;
}

/* A thread that was cancelled in the middle would leave a descriptor and a temporary file behind. */
static int with_file(typeof(save) work, const char *path, unsigned sources)
{
    PRESERVE_ERRNO;
    int cancel_state, error = path ? lifecycle_prepare() : -EINVAL;
    if (error)
        return error;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    error = work(path, sources);
    pthread_setcancelstate(cancel_state, NULL);
    return error;
}

int ringside_pgo_save(const char *path, unsigned sources)
{
    return with_file(save, path, sources);
}

int ringside_pgo_load(const char *path)
{
    return with_file(load, path, 0);
}
