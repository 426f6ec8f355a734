#include "server/pgo/region.h"

#include <sys/mman.h>

#include "proto/atomics.h"
#include "proto/pgo/memory.h"
#include "server/base/allocate.h"
#include "server/base/files.h"
#include "server/base/memory.h"

#define DAMAGED "the process has damaged its PGO memory, and methods after the damage are missing"

struct pgo_region {
    size_t references;
    const uint8_t *base; /* NULL with a fault */
    size_t size;
    const char *fault;
};

void pgo_region_replace(struct pgo_region **place, int memfd)
{
    pgo_region_release(*place);
    struct pgo_region *region = *place = allocate_zeroed(sizeof *region);
    region->references = 1;
    int64_t size = memfd < 0 ? -1 : files_sealed_size(memfd);
    void *base = MAP_FAILED;
    if (memfd < 0)
        region->fault = "the process could not share its counters: it has no descriptor left, or a limit on file size";
    else if (size < (int64_t)PGO_MEMORY_MIN_BYTES || size > (int64_t)PGO_MEMORY_MAX_BYTES)
        region->fault = "its PGO memory is not a sealed memfd of 64 KiB to 256 MiB";
    else if ((base = mmap(NULL, (size_t)size, PROT_READ, MAP_SHARED, memfd, 0)) == MAP_FAILED)
        region->fault = "its PGO memory cannot be mapped";
    else
        *region = (struct pgo_region){1, base, (size_t)size, NULL};
}

struct pgo_region *pgo_region_hold(struct pgo_region *region)
{
    if (region)
        region->references++;
    return region;
}

void pgo_region_release(struct pgo_region *region)
{
    if (!region || --region->references > 0)
        return;
    if (region->base)
        munmap((void *)region->base, region->size);
    free(region);
}

/* ---- Reading. What steers it is copied first, and then checked. ---- */

struct handle_name {
    enum pgo_subject subject;
    uint64_t handle;
    const uint8_t *text; /* in the region, so a later naming has a higher address */
    size_t bytes;
    const char *copy;
};

struct reading {
    struct pgo_report *report;
    const struct pgo_choice *choice;
    ARRAY_OF(struct handle_name) names;
    struct error *error;
    size_t held;     /* about as many bytes as it has allocated */
    size_t admitted; /* what `held` was when the budget was last asked */
    bool is_refused;
};

/* Once for each MiB, the budget is asked for as much again as is held: the reply will take that. */
static void hold(struct reading *reading, size_t bytes)
{
    reading->held += bytes;
    if (reading->is_refused || reading->held < reading->admitted + MIB)
        return;
    reading->admitted = reading->held;
    reading->is_refused = !memory_admit(MEMORY_REPLIES, reading->held, "these counters", reading->error);
}

static size_t bytes_of(const struct pgo_method *method)
{
    size_t bytes = sizeof *method + strlen(method->name);
    for (const struct pgo_data *data = method->data; data < method->data + method->entries; data++)
        bytes += sizeof *method->schema + sizeof *data +
                 data->count * (data->samples ? sizeof *data->samples : sizeof *data->counters);
    return bytes;
}

static const char *keep_text(struct pgo_profile *profile, const void *text, size_t bytes)
{
    size_t length = MIN(bytes, RINGSIDE_MAX_CODE_NAME);
    char *copy;
    while (!(copy = pgo_profile_keep(profile, length + 1)))
        allocate_draw_on_reserve();
    memcpy(copy, text, length);
    copy[length] = '\0';
    return copy;
}

/* A profile frees its names only all at once, so those of the methods that stay are copied. */
static void drop_coldest(struct reading *reading)
{
    struct pgo_profile *profile = &reading->report->profile;
    pgo_keep_hottest(profile, reading->choice);
    struct pgo_profile old_names = {.kept = profile->kept};
    profile->kept = NULL;
    reading->held = reading->names.count * sizeof *reading->names.items;
    for (size_t i = 0; i < profile->count; i++) {
        struct pgo_method *method = &profile->methods[i];
        method->name = keep_text(profile, method->name, strlen(method->name));
        reading->held += bytes_of(method);
    }
    pgo_profile_free(&old_names);
}

static bool read_method(struct reading *reading, const struct pgo_record *record, const uint8_t *start)
{
    struct pgo_profile *profile = &reading->report->profile;
    char name[RINGSIDE_MAX_CODE_NAME + 1];
    size_t length = MIN(record->name_bytes, RINGSIDE_MAX_CODE_NAME);
    memcpy(name, start + sizeof *record, length);
    name[length] = '\0';
    struct pgo_method like = {name, record->id, record->code_hash, .entries = record->entries};
    if (!pgo_choice_takes(reading->choice, &like))
        return true;
    like.name = keep_text(profile, name, length);
    AUTO_FREE struct ringside_pgo_entry *schema = like.schema = allocate(MAX(like.entries, 1) * sizeof *schema);
    for (size_t i = 0; i < like.entries; i++)
        memcpy(&schema[i], start + pgo_record_schema_offset(record) + i * PGO_STORED_ENTRY_BYTES,
               PGO_STORED_ENTRY_BYTES);
    ssize_t bytes = pgo_schema_lay_out(schema, like.entries);
    if (bytes < 0 || (size_t)bytes > record->bytes - pgo_record_counters_offset(record))
        return false;
    struct pgo_method *method = pgo_profile_append(profile, &like);
    if (!method || !pgo_method_read(method, start + pgo_record_counters_offset(record)))
        out_of_memory();
    reading->report->total_methods++;
    hold(reading, bytes_of(method));
    if (profile->count / 2 > reading->choice->limit)
        drop_coldest(reading);
    return true;
}

/* Returns the record's size, or 0 if it is damaged. */
static size_t read_record(struct reading *reading, const uint8_t *start, size_t left)
{
    struct pgo_record record;
    if (left < sizeof record)
        return 0;
    memcpy(&record, start, sizeof record);
    compiler_fence();
    if (record.bytes > MIN(left, PGO_RECORD_MAX_BYTES) || record.bytes % 8 || record.name_bytes % 8 ||
        pgo_record_counters_offset(&record) > record.bytes)
        return 0;
    if (record.type == PGO_RECORD_METHOD)
        return read_method(reading, &record, start) ? record.bytes : 0;
    if (record.type == PGO_RECORD_TYPE_NAME || record.type == PGO_RECORD_METHOD_NAME) {
        enum pgo_subject subject = record.type == PGO_RECORD_TYPE_NAME ? PGO_TYPES : PGO_METHODS;
        struct handle_name name = {subject, record.id, start + sizeof record, record.name_bytes, NULL};
        ARRAY_APPEND(&reading->names, name);
        hold(reading, sizeof name);
    }
    return record.bytes;
}

static int by_handle(const void *one_item, const void *other_item)
{
    const struct handle_name *one = one_item, *other = other_item;
    if (one->subject != other->subject)
        return (int)one->subject - (int)other->subject;
    return (one->handle > other->handle) - (one->handle < other->handle);
}

static int latest_first(const void *one_item, const void *other_item)
{
    const struct handle_name *one = one_item, *other = other_item;
    int order = by_handle(one, other);
    return order ? order : (one->text < other->text) - (one->text > other->text);
}

static void name_sample(enum pgo_subject subject, struct pgo_sample *sample, void *context)
{
    struct reading *reading = context;
    struct handle_name key = {.subject = subject, .handle = sample->value};
    struct handle_name *name = bsearch(&key, reading->names.items, reading->names.count, sizeof key, by_handle);
    if (name && !name->copy && !reading->is_refused) {
        name->copy = keep_text(&reading->report->profile, name->text, name->bytes);
        hold(reading, strlen(name->copy));
    }
    sample->name = name ? name->copy : NULL;
}

static void name_handles(struct reading *reading)
{
    struct handle_name *names = reading->names.items;
    if (!names)
        return;
    qsort(names, reading->names.count, sizeof *names, latest_first);
    size_t distinct = 1;
    for (size_t i = 1; i < reading->names.count; i++)
        if (by_handle(&names[distinct - 1], &names[i]) != 0)
            names[distinct++] = names[i];
    reading->names.count = distinct;
    for (size_t i = 0; i < reading->report->profile.count; i++)
        pgo_method_visit_handles(&reading->report->profile.methods[i], name_sample, reading);
}

bool pgo_region_read(const struct pgo_region *region, const struct pgo_choice *choice, struct pgo_report *report,
                     struct error *error)
{
    report->profile.runs = 1;
    report->fault = region ? region->fault : NULL;
    if (!region || region->fault)
        return true;
    const struct pgo_header *header = (const void *)region->base;
    report->refused = load_relaxed(&header->refused);
    /* Pairs with the release in the agent's pgo_memory_append. */
    uint64_t end = load_acquire(&header->end);
    struct reading reading = {report, choice, .error = error};
    size_t at = sizeof *header;
    for (size_t bytes = 1; bytes > 0 && at < end && !reading.is_refused; at += bytes)
        bytes = read_record(&reading, region->base + at, MIN(end, region->size) - at);
    if (at != end && !reading.is_refused)
        report->fault = DAMAGED;
    pgo_keep_hottest(&report->profile, choice);
    name_handles(&reading);
    free(reading.names.items);
    return !reading.is_refused;
}
