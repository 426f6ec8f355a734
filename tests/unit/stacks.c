#include <stdio.h>

#include "server/base/limits.h"
#include "server/stacks/piece.h"
#include "tests/unit/suites.h"

#define STACKS 300

/* A stack that follows from its seed alone. Few seeds differ, so that many numbers share a stack. */
static uint32_t add_stack(struct stack_table *table, uint64_t seed)
{
    uint32_t node = next_random(&seed) % 4 ? STACK_ROOT : STACK_CUT;
    for (uint64_t depth = 1 + next_random(&seed) % 12; depth > 0; depth--) {
        uint64_t choice = next_random(&seed) % 40;
        char name[32];
        snprintf(name, sizeof name, "function%d", (int)choice);
        uint32_t path = stack_table_add_string(table, choice % 2 ? "/lib/a.so" : "/lib/b.so");
        struct stack_location location = {
            .address = 0x1000 + choice,
            .mapping = stack_table_add_mapping(table, &(struct stack_mapping){0x1000, 0x2000, 0, path, 0}),
            .module = path,
            .tier = stack_table_add_string(table, choice % 3 ? NULL : "fast"),
            .line_count = (uint16_t)(1 + choice % 2),
            .kind = (uint8_t)(choice % (LOCATION_NATIVE + 1)),
            .lines = {{stack_table_add_string(table, name), path, (uint32_t)choice}, {path, 0, 9}},
        };
        node = stack_table_add_node(table, node, stack_table_add_location(table, &location));
    }
    return node;
}

static struct stack_store *filled_store(void)
{
    struct stack_store *store = stack_store_create();
    struct stack_table *table = stack_store_table(store, true);
    for (uint32_t number = 1; number <= STACKS; number++)
        stack_store_put(store, number, table, add_stack(table, number * 7 % 130));
    stack_table_release(table);
    return store;
}

/* The caller frees it. Empty for a stack that is not known. */
static char *describe(struct stack_store *store, uint32_t number)
{
    AUTO_STACK stack = stack_open(store, number);
    struct buffer text = {0};
    for (const struct stack_frame *at = stack.frames.items; at && at < stack.frames.items + stack.frames.count; at++)
        buffer_printf(&text, "%d %d %d %u %s %s %s %s %s;", (int)at->address, stack.truncated, at->inlined, at->line,
                      at->name ? at->name : "", at->module ? at->module : "", at->file ? at->file : "",
                      at->kind ? at->kind : "", at->tier ? at->tier : "");
    return buffer_text(&text);
}

static struct buffer write_piece(struct stack_writer *writer, uint32_t first, uint32_t last)
{
    struct buffer piece = {0};
    for (uint32_t number = first; number <= last; number++)
        stack_writer_note(writer, number);
    ck_assert(stack_writer_flush(writer, false, &piece));
    return piece;
}

START_TEST(pieces_give_the_same_stacks_and_a_missing_piece_no_wrong_ones)
{
    struct stack_store *store = filled_store(), *whole = stack_store_create(), *holed = stack_store_create();
    struct stack_writer writer = {.store = store};
    for (uint32_t first = 1; first <= STACKS; first += 100) {
        AUTO_BUFFER piece = write_piece(&writer, first, first + 99);
        ck_assert(stack_piece_read(whole, piece.bytes, piece.length));
        ck_assert(stack_piece_read(whole, piece.bytes, piece.length));
        ck_assert(first == 1 || stack_piece_read(holed, piece.bytes, piece.length));
    }
    size_t survivors = 0;
    for (uint32_t number = 1; number <= STACKS; number++) {
        AUTO_FREE char *original = describe(store, number);
        AUTO_FREE char *copy = describe(whole, number);
        AUTO_FREE char *survivor = describe(holed, number);
        require(original[0] && strcmp(original, copy) == 0, "%s became %s", original, copy);
        require(!survivor[0] || strcmp(original, survivor) == 0, "%s became %s", original, survivor);
        survivors += survivor[0] != 0;
    }
    /* Those that were new in the second piece are there, and those that repeat one of the first are not. */
    ck_assert(survivors > 0 && survivors < 200);
    stack_writer_close(&writer);
    stack_store_destroy(store);
    stack_store_destroy(whole);
    stack_store_destroy(holed);
}
END_TEST

START_TEST(a_piece_that_is_cut_is_refused_and_one_that_is_garbled_does_no_harm)
{
    struct stack_store *store = filled_store();
    struct stack_writer writer = {.store = store};
    AUTO_BUFFER piece = write_piece(&writer, 1, 8);
    uint64_t seed = 1;
    for (size_t size = 0; size < piece.length; size++) {
        struct stack_store *copy = stack_store_create();
        AUTO_FREE char *bytes = memcpy(allocate(piece.length), piece.bytes, piece.length);
        require(!stack_piece_read(copy, bytes, size), "%zu bytes were taken", size);
        bytes[size] = (char)next_random(&seed);
        stack_piece_read(copy, bytes, piece.length);
        for (uint32_t number = 1; number <= 8; number++)
            free(describe(copy, number));
        stack_store_destroy(copy);
    }
    stack_writer_close(&writer);
    stack_store_destroy(store);
}
END_TEST

START_TEST(a_writer_keeps_a_stack_until_it_has_its_names)
{
    struct stack_store *store = filled_store();
    struct stack_writer writer = {.store = store};
    AUTO_BUFFER piece = {0};
    stack_store_reserve(store, STACKS);
    stack_writer_note(&writer, 5);
    ck_assert(!stack_writer_flush(&writer, false, &piece) && stack_writer_has_work(&writer));
    stack_store_settle(store, 5);
    ck_assert(stack_writer_flush(&writer, false, &piece) && !stack_writer_has_work(&writer));
    stack_writer_close(&writer);
    stack_store_destroy(store);
}
END_TEST

START_TEST(a_store_stays_bounded_by_forgetting_its_oldest_stacks)
{
    struct stack_store *store = stack_store_create();
    AUTO_FREE char *name = memset(allocate_zeroed(MIB + 1), 'x', MIB);
    uint32_t count = 3 * LIMIT_STACK_STORE_BYTES / MIB / 2;
    for (uint32_t number = 1; number <= count; number++) {
        struct stack_table *table = stack_store_table(store, true);
        name[sprintf(name, "%u", number)] = ' ';
        struct stack_location location = {.line_count = 1,
                                          .lines = {{.function = stack_table_add_string(table, name)}}};
        uint32_t node = stack_table_add_node(table, STACK_ROOT, stack_table_add_location(table, &location));
        stack_store_put(store, number, table, node);
        stack_table_release(table);
    }
    ck_assert_uint_le(stack_store_bytes(store), LIMIT_STACK_STORE_BYTES + 8 * MIB);
    {
        AUTO_STACK oldest = stack_open(store, 1);
        AUTO_STACK recent = stack_open(store, count / 2 + 8);
        ck_assert(oldest.frames.count == 0 && oldest.truncated);
        ck_assert_uint_eq(strtoul(recent.frames.items[0].name, NULL, 10), count / 2 + 8);
    }
    stack_store_destroy(store);
}
END_TEST

void stacks_tests(TCase *tests)
{
    tcase_add_test(tests, pieces_give_the_same_stacks_and_a_missing_piece_no_wrong_ones);
    tcase_add_test(tests, a_piece_that_is_cut_is_refused_and_one_that_is_garbled_does_no_harm);
    tcase_add_test(tests, a_writer_keeps_a_stack_until_it_has_its_names);
    tcase_add_test(tests, a_store_stays_bounded_by_forgetting_its_oldest_stacks);
}
