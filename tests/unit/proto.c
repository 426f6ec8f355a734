#include <errno.h>
#include <fnmatch.h>

#include "proto/code_change.h"
#include "proto/control.h"
#include "proto/record_parts.h"
#include "proto/rule.h"
#include "tests/unit/suites.h"

/* Agents that are already linked into programs write these. */
START_TEST(the_released_layout_has_not_moved)
{
    struct pool_shape shapes[POOL_COUNT];
    shared_memory_shape(BUFFER_DEFAULT_BYTES, shapes);
    ck_assert_uint_eq(shared_memory_size(shapes), 72044544);
    ck_assert_uint_eq(offsetof(struct shared_header, schemas), 164096);
    ck_assert_uint_eq(offsetof(struct hello, warnings), 408);
    ck_assert_uint_eq(sizeof(struct code_change), 40);
    ck_assert_uint_eq(offsetof(struct code_description, text), 21);
    ck_assert_uint_eq(sizeof(struct ringside_event), 40);
    ck_assert_uint_eq(sizeof(struct shared_annex), 1704000);
    ck_assert_uint_eq(sizeof(struct ringside_span), 96);
    ck_assert_uint_eq(sizeof(struct ringside_activity), 32);
    ck_assert_uint_eq(sizeof(struct ringside_value), 64);
}

START_TEST(parts_of_a_record_are_read_only_if_whole_and_possible)
{
    for (uint16_t flags = 0; flags < 64; flags++) {
        struct record_parts written = {flags, 3, "activity", 1, 2, 3, "abc"}, parts;
        uint8_t bytes[128] = {0};
        size_t size = record_parts_bytes(&written);
        record_parts_write(&written, bytes);
        for (size_t cut = 0; cut < size; cut++)
            ck_assert(!record_parts_read(&(struct byte_reader){bytes, cut, false}, flags, &parts));
        struct byte_reader reader = byte_reader_of(bytes, size);
        bool possible = flags <= RECORD_ANY_FLAG && __builtin_popcount(flags & RECORD_ANY_SPAN) <= 1;
        ck_assert_int_eq(record_parts_read(&reader, flags, &parts), possible);
        ck_assert(!possible || (reader.left == 0 && parts.began == (flags & RECORD_END ? 3 : 0)));
    }
    struct record_parts parts;
    const uint64_t no_span = 0, endless_stack = UINT64_MAX;
    ck_assert(!record_parts_read(&(struct byte_reader){(const void *)&no_span, 8, false}, RECORD_INSIDE, &parts));
    ck_assert(!record_parts_read(&(struct byte_reader){(const void *)&endless_stack, 8, false}, RECORD_STACK, &parts));
}

START_TEST(every_buffer_size_holds_the_largest_event)
{
    for (size_t bytes = BUFFER_MIN_BYTES; bytes <= BUFFER_MAX_BYTES; bytes *= 2) {
        struct pool_shape shapes[POOL_COUNT];
        shared_memory_shape(bytes, shapes);
        ck_assert_uint_gt(shared_memory_size(shapes), 0);
        ck_assert_uint_ge(shapes[POOL_LARGE].chunk_count, 2);
        ck_assert_uint_ge(shapes[POOL_LARGE].chunk_bytes, record_bytes(RINGSIDE_MAX_PAYLOAD));
    }
}

START_TEST(globs_agree_with_fnmatch)
{
    uint64_t seed = 4;
    for (int round = 0; round < 100000; round++) {
        char pattern[8] = "", text[8] = "";
        for (size_t i = next_random(&seed) % 8; i > 0; i--)
            pattern[i - 1] = "ab*?"[next_random(&seed) % 4];
        for (size_t i = next_random(&seed) % 8; i > 0; i--)
            text[i - 1] = "ab*"[next_random(&seed) % 3];
        require(glob_matches(pattern, text) == (fnmatch(pattern, text, 0) == 0), "%s against %s", pattern, text);
    }
}

START_TEST(a_schema_reads_back_and_no_prefix_of_it_does)
{
    static const struct ringside_field given[] = {{RINGSIDE_TYPE_U64, "id"}, {RINGSIDE_TYPE_STR, "customer"}};
    struct schema schema = {"Acme", "order", 7, RINGSIDE_LEVEL_INFO, 0x11, 2, given, ROLE_EVENT, RINGSIDE_CLOCK_COARSE};
    struct schema copy;
    struct ringside_field fields[RINGSIDE_MAX_FIELDS];
    uint8_t bytes[64];
    schema_write(&schema, bytes);
    for (size_t size = 0; size <= schema_size(&schema); size++) {
        struct byte_reader reader = byte_reader_of(bytes, size);
        ck_assert_int_eq(schema_read(&reader, &copy, fields), size == schema_size(&schema));
    }
    ck_assert_str_eq(copy.fields[1].name, "customer");
    ck_assert_uint_eq(copy.keywords, 0x11);
    ck_assert(copy.role == ROLE_EVENT && copy.clock == RINGSIDE_CLOCK_COARSE);
    ck_assert(schema_fits_payload(&copy, "12345678\2\0\0\0ab", 14));
    ck_assert(schema_fits_payload(&copy, "12345678\xff\xff\xff\xff", 12));
    ck_assert(!schema_fits_payload(&copy, "12345678\3\0\0\0ab", 14));
    ck_assert(!schema_fits_payload(&copy, "12345678\1\0\0\0ab", 14));
}

static const struct ringside_code_line lines[] = {{4, 1, "a", NULL}, {8, 2, "b", "inner"}, {8, 3, "a", NULL}};

START_TEST(a_line_table_gives_the_chain_at_each_offset)
{
    AUTO_FREE void *description = NULL;
    struct ringside_code_options options = {.tier = "t", .lines = lines, .line_count = 3};
    ck_assert_int_eq(code_description_create(&description, 0, "name", &options), 0);
    size_t first;
    ck_assert_uint_eq(code_lines_at(description, 3, &first), 0);
    ck_assert_uint_eq(code_lines_at(description, 7, &first), 1);
    ck_assert_uint_eq(code_lines_at(description, 800, &first), 2);
    ck_assert_str_eq(code_line(description, first).function, "inner");
    ck_assert_ptr_eq(code_line(description, 0).file, code_line(description, 2).file);
    ck_assert_ptr_null(code_module(description));

    void *refused = NULL;
    options.lines = (const struct ringside_code_line[]){lines[1], lines[0], lines[2]};
    ck_assert_int_eq(code_description_create(&refused, 0, "name", &options), -EINVAL);
    options.line_count = CODE_MAX_LINE_BYTES;
    ck_assert_int_eq(code_description_create(&refused, 0, "name", &options), -E2BIG);
}

START_TEST(a_damaged_description_is_refused_or_stays_inside_itself)
{
    uint64_t seed = 5;
    int refused = 0;
    for (int round = 0; round < 20000; round++) {
        AUTO_FREE void *bytes = NULL;
        code_description_create(&bytes, 0, "name", &(struct ringside_code_options){.lines = lines, .line_count = 3});
        const struct code_description *description = bytes;
        size_t size = description->bytes;
        ((uint8_t *)bytes)[next_random(&seed) % size] = (uint8_t)next_random(&seed);
        bool valid = code_description_valid(description, size);
        refused += !valid;
        for (size_t i = 0; valid && i <= description->line_count; i++) {
            const char *string = i < description->line_count ? code_line(description, i).file : code_name(description);
            require(!string || string + strlen(string) < (const char *)bytes + size, "round %d", round);
        }
    }
    ck_assert_int_gt(refused, 1000);
}

void proto_tests(TCase *tests)
{
    tcase_add_test(tests, the_released_layout_has_not_moved);
    tcase_add_test(tests, parts_of_a_record_are_read_only_if_whole_and_possible);
    tcase_add_test(tests, every_buffer_size_holds_the_largest_event);
    tcase_add_test(tests, globs_agree_with_fnmatch);
    tcase_add_test(tests, a_schema_reads_back_and_no_prefix_of_it_does);
    tcase_add_test(tests, a_line_table_gives_the_chain_at_each_offset);
    tcase_add_test(tests, a_damaged_description_is_refused_or_stays_inside_itself);
}
