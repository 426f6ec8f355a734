/* The two readers of untrusted PGO data, against seeded damage. The sanitizers give these their teeth. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "proto/bytes.h"
#include "proto/crc32.h"
#include "proto/pgo/format.h"
#include "proto/pgo/memory.h"
#include "server/pgo/region.h"
#include "tests/unit/suites.h"

#define ROUNDS 20000

static uint8_t *put_record(uint8_t *at, uint32_t type, uint64_t id, const char name[8], uint32_t entries)
{
    struct ringside_pgo_entry schema[] = {
        {RINGSIDE_PGO_BLOCK_COUNT_32, 0, 2, 0, 0}, {RINGSIDE_PGO_HANDLE_COUNT_32, 1, 1, 0, 0},
        {RINGSIDE_PGO_TYPE_TABLE, 1, 4, 0, 0},     {RINGSIDE_PGO_VALUE_COUNT_64, 2, 1, 0, 0},
        {RINGSIDE_PGO_VALUE_TABLE, 2, 4, 0, 0},    {RINGSIDE_PGO_LIKELY_METHOD, 3, 1, 50, 0},
        {RINGSIDE_PGO_VERSION, 0, 1, 3, 0},
    };
    size_t bytes = (size_t)pgo_schema_size(schema, entries);
    struct pgo_record record = {type, 0, id, 7, 8, entries};
    record.bytes = (uint32_t)(pgo_record_counters_offset(&record) + bytes);
    at = put_bytes(put_bytes(at, &record, sizeof record), name, 8);
    for (size_t i = 0; i < entries; i++)
        at = put_bytes(at, &schema[i], PGO_STORED_ENTRY_BYTES);
    for (size_t word = 0; word < bytes / 8; word++)
        at = put_number(at, 100 + word % 2, 8);
    return at;
}

/* Returns the bytes in use. */
static size_t fill(uint8_t *memory)
{
    uint8_t *at = memory + sizeof(struct pgo_header);
    at = put_record(at, PGO_RECORD_METHOD, 1, "same...", 7);
    at = put_record(at, PGO_RECORD_TYPE_NAME, 100, "Circle.", 0);
    at = put_record(at, PGO_RECORD_METHOD, 2, "same...", 7);
    at = put_record(at, PGO_RECORD_METHOD, 3, "shorter", 3);
    memset(memory, 0, sizeof(struct pgo_header));
    put_number(memory, (uint64_t)(at - memory), 8);
    return (size_t)(at - memory);
}

static uint8_t *open_region(struct pgo_region **region, int seals)
{
    int memfd = memfd_create("test", MFD_ALLOW_SEALING);
    ck_assert(ftruncate(memfd, PGO_MEMORY_MIN_BYTES) == 0 && fcntl(memfd, F_ADD_SEALS, seals) == 0);
    uint8_t *memory = mmap(NULL, PGO_MEMORY_MIN_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, memfd, 0);
    pgo_region_replace(region, memfd);
    close(memfd);
    return memory;
}

static void damage(uint8_t *bytes, size_t size, uint64_t *seed)
{
    static const uint8_t telling[] = {0, 1, 8, 65, 177, 195, 0x7F, 0xFF};
    for (uint64_t count = 1 + next_random(seed) % 3; count > 0; count--) {
        uint64_t choice = next_random(seed);
        bytes[next_random(seed) % size] = choice % 2 ? telling[choice / 2 % sizeof telling] : (uint8_t)(choice >> 8);
    }
}

/* Whatever was read can be shown, and saved as a file that reads back to the same bytes. */
static void use(struct pgo_report *report)
{
    AUTO_BUFFER json = {0};
    require(pgo_report_write(&json, report, &(struct error){0}), "it cannot be shown");
    AUTO_FREE uint8_t *bytes = NULL;
    AUTO_FREE uint8_t *again = NULL;
    AUTO_PGO_PROFILE copy = {0};
    ssize_t size = pgo_encode(&report->profile, &bytes);
    require(size > 0 && pgo_decode(&copy, bytes, (size_t)size, &(const char *){NULL}) == 0, "it does not read back");
    require(pgo_encode(&copy, &again) == size && memcmp(bytes, again, (size_t)size) == 0, "it changes when saved");
}

static struct pgo_report read_all(const struct pgo_region *region)
{
    struct pgo_report report = {0};
    ck_assert(pgo_region_read(region, &(struct pgo_choice){.limit = 10}, &report, &(struct error){0}));
    return report;
}

START_TEST(memory_that_could_shrink_is_not_mapped)
{
    struct pgo_region *region = NULL;
    fill(open_region(&region, F_SEAL_GROW));
    ck_assert_ptr_nonnull(strstr(read_all(region).fault, "not a sealed memfd"));
    pgo_region_release(region);
}
END_TEST

START_TEST(damaged_memory_is_read_within_its_bounds)
{
    struct pgo_region *region = NULL;
    uint8_t *memory = open_region(&region, F_SEAL_SHRINK);
    uint64_t seed = 1;
    size_t faults = 0;
    for (int round = 0; round < ROUNDS; round++) {
        damage(memory, fill(memory), &seed);
        struct pgo_report report = read_all(region);
        require(report.total_methods == report.profile.count, "round %d", round);
        faults += report.fault != NULL;
        use(&report);
        pgo_profile_free(&report.profile);
    }
    ck_assert(faults > ROUNDS / 10 && faults < ROUNDS - ROUNDS / 10);
    pgo_region_release(region);
}
END_TEST

START_TEST(a_damaged_file_is_refused_and_one_with_a_true_checksum_does_no_harm)
{
    struct pgo_region *region = NULL;
    fill(open_region(&region, F_SEAL_SHRINK));
    struct pgo_report whole = read_all(region);
    AUTO_FREE uint8_t *original = NULL;
    size_t size = (size_t)pgo_encode(&whole.profile, &original), refused = 0;
    ck_assert_uint_eq(whole.profile.count, 2);
    pgo_profile_free(&whole.profile);
    pgo_region_release(region);

    AUTO_FREE uint8_t *bytes = malloc(size);
    const char *reason;
    uint64_t seed = 2;
    for (int round = 0; round < ROUNDS; round++) {
        struct pgo_report report = {.is_saved = true};
        damage(memcpy(bytes, original, size), size, &seed);
        require(memcmp(bytes, original, size) == 0 || pgo_decode(&report.profile, bytes, size, &reason) < 0,
                "round %d: the damage went unseen", round);
        put_number(bytes + size - 4, crc32_of(bytes, size - 4), 4);
        int error = pgo_decode(&report.profile, bytes, size, &reason);
        require(error != -ENOMEM, "round %d: a count was believed", round);
        refused += error < 0;
        if (!error)
            use(&report);
        pgo_profile_free(&report.profile);
    }
    ck_assert(refused > ROUNDS / 10 && refused < ROUNDS - ROUNDS / 10);
}
END_TEST

void pgo_tests(TCase *tests)
{
    tcase_add_test(tests, memory_that_could_shrink_is_not_mapped);
    tcase_add_test(tests, damaged_memory_is_read_within_its_bounds);
    tcase_add_test(tests, a_damaged_file_is_refused_and_one_with_a_true_checksum_does_no_harm);
}
