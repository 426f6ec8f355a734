/* Any bytes as a saved PGO profile, with its size and checksum put right, or else as a process's PGO memory. */
#include "proto/crc32.h"
#include "proto/pgo/format.h"
#include "proto/pgo/memory.h"
#include "server/base/allocate.h"
#include "server/pgo/region.h"
#include "tests/fuzz/support/fuzz.h"

#define STATED_SIZE_OFFSET 12

static void put_record(struct buffer *memory, struct pgo_record record, const char *name, const struct buffer *rest)
{
    record.name_bytes = (uint32_t)ROUND_UP(strlen(name) + 1, 8);
    record.bytes = (uint32_t)ROUND_UP(sizeof record + record.name_bytes + rest->length, 8);
    char *start = memset(buffer_reserve(memory, record.bytes), 0, record.bytes);
    stpcpy(mempcpy(start, &record, sizeof record), name);
    if (rest->length > 0)
        memcpy(start + pgo_record_schema_offset(&record), rest->bytes, rest->length);
    memory->length += record.bytes;
}

static void give_handle(enum pgo_subject subject, struct pgo_sample *sample, void *memory)
{
    if (!sample->name)
        return;
    sample->value = hash_bytes(sample->name, strlen(sample->name));
    uint32_t type = subject == PGO_TYPES ? PGO_RECORD_TYPE_NAME : PGO_RECORD_METHOD_NAME;
    put_record(memory, (struct pgo_record){.type = type, .id = sample->value}, sample->name, &(struct buffer){0});
}

static void put_method(struct buffer *memory, struct pgo_method *method, uint64_t id)
{
    pgo_method_visit_handles(method, give_handle, memory);
    AUTO_BUFFER rest = {0};
    for (size_t i = 0; i < method->entries; i++)
        buffer_append(&rest, &method->schema[i], PGO_STORED_ENTRY_BYTES);
    size_t size = (size_t)pgo_schema_lay_out(method->schema, method->entries);
    pgo_method_write(method, memset(buffer_reserve(&rest, size), 0, size));
    rest.length += size;
    struct pgo_record record = {PGO_RECORD_METHOD, 0, id, method->code_hash, 0, (uint32_t)method->entries};
    put_record(memory, record, method->name, &rest);
}

void fuzz_prepare(void)
{
    AUTO_BUFFER sample = {0};
    fuzz_read_file("tests/samples/shapes-1.pgo", &sample);
    fuzz_add_seed(sample.bytes, sample.length);

    AUTO_PGO_PROFILE profile = {0};
    fuzz_require(pgo_decode(&profile, sample.bytes, sample.length, &(const char *){0}) == 0);
    AUTO_BUFFER memory = {0};
    buffer_append(&memory, &(struct pgo_header){0}, sizeof(struct pgo_header));
    for (size_t i = 0; i < profile.count; i++)
        put_method(&memory, &profile.methods[i], i + 1);
    put_number((uint8_t *)memory.bytes, memory.length, 8);
    fuzz_add_seed(memory.bytes, memory.length);
}

static void check_report(const struct pgo_report *report)
{
    AUTO_BUFFER json = {0};
    if (pgo_report_write(&json, report, &(struct error){0}))
        cJSON_Delete(fuzz_parse_json(json.bytes, json.length));
}

/* Whatever has been read can be saved, and what is saved reads back and is saved as the same bytes. */
static void check_saving(struct pgo_profile *profile)
{
    AUTO_FREE uint8_t *first = NULL;
    AUTO_FREE uint8_t *second = NULL;
    AUTO_PGO_PROFILE again = {0};
    ssize_t size = pgo_encode(profile, &first);
    fuzz_require(size > 0 && pgo_decode(&again, first, (size_t)size, &(const char *){0}) == 0);
    fuzz_require(pgo_encode(&again, &second) == size && memcmp(first, second, (size_t)size) == 0);
}

static void try_as_file(const uint8_t *bytes, size_t size)
{
    AUTO_FREE uint8_t *file = memcpy(allocate(size), bytes, size);
    put_number(file + STATED_SIZE_OFFSET, size, 4);
    put_number(file + size - 4, crc32_of(file, size - 4), 4);
    struct pgo_report report = {.is_saved = true};
    const char *reason = NULL;
    if (pgo_decode(&report.profile, file, size, &reason) == 0) {
        check_saving(&report.profile);
        report.total_methods = pgo_keep_hottest(&report.profile, &(struct pgo_choice){.limit = 8});
        check_report(&report);
    } else {
        fuzz_require(reason);
    }
    pgo_profile_free(&report.profile);
}

static void try_as_memory(const uint8_t *bytes, size_t size)
{
    AUTO_FUZZ_FILE file = fuzz_file_create(bytes, size, PGO_MEMORY_MIN_BYTES);
    struct pgo_region *region = NULL;
    pgo_region_replace(&region, file.fd);
    struct pgo_choice choice = {.method = size % 2 ? "*a*" : NULL, .limit = 1 + size % 5};
    struct pgo_report report = {0};
    fuzz_require(pgo_region_read(region, &choice, &report, &(struct error){0}));
    pgo_region_release(region);
    fuzz_require(report.profile.count == MIN(report.total_methods, choice.limit));
    for (size_t i = 1; i < report.profile.count; i++)
        fuzz_require(pgo_method_weight(&report.profile.methods[i - 1]) >=
                     pgo_method_weight(&report.profile.methods[i]));
    check_report(&report);
    check_saving(&report.profile);
    pgo_profile_free(&report.profile);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (size >= STATED_SIZE_OFFSET + 8 && memcmp(bytes, "RING", 4) == 0)
        try_as_file(bytes, size);
    else
        try_as_memory(bytes, size);
    return 0;
}
