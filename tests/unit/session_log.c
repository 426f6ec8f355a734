#include "server/sessions/log.h"
#include "tests/unit/suites.h"

static struct session_log test_log;
static struct log_pen pen;

static void open_log(uint64_t max_bytes, bool overwrite)
{
    session_log_init(&test_log, max_bytes, overwrite);
    pen = (struct log_pen){event_type_create(BUILTIN_LOST, builtin_schema(BUILTIN_LOST), (struct id){"p"}, 1), 0};
}

static void close_log(void)
{
    session_log_destroy(&test_log);
    ck_assert_uint_eq(pen.type->references, 1);
    event_type_release(pen.type);
}

/* Each record's time is its own `seq`. */
static bool append(uint32_t size, bool of_rundown)
{
    struct log_record header = {.time = (int64_t)test_log.next_seq, .size = size};
    static const uint8_t payload[9000];
    return session_log_append(&test_log, &pen, header, payload, of_rundown);
}

/* Returns whether it moved. */
static bool read_one(struct log_cursor *cursor, uint64_t *seen)
{
    struct log_stretch stretch = log_cursor_read(cursor, &test_log);
    *seen += stretch.gap + (stretch.size > 0);
    if (stretch.size == 0)
        return stretch.gap > 0;
    const struct log_record *record = (const void *)stretch.bytes;
    require((uint64_t)record->time == cursor->seq, "record %ld stands at %lu", record->time, cursor->seq);
    log_cursor_advance(cursor, 1, log_record_bytes(record->size));
    return true;
}

START_TEST(records_and_gaps_account_for_every_seq)
{
    uint64_t seed = 7, seen = 0, first = 1 + (uint64_t)_i * 500;
    struct log_cursor cursor = {.seq = first};
    open_log(4 * KIB, true);
    for (int step = 0; step < 50000; step++) {
        uint64_t choice = next_random(&seed) % 100;
        if (choice < (step / 1000 % 2 ? 70U : 30U))
            append(choice == 0 ? 9000 : (uint32_t)choice, choice == 1);
        else
            read_one(&cursor, &seen);
        require(test_log.bytes <= MAX(4 * KIB, log_record_bytes(9000)), "%lu bytes are held", test_log.bytes);
    }
    while (read_one(&cursor, &seen))
        continue;
    ck_assert_uint_eq(seen, test_log.next_seq - first);
    log_cursor_close(&cursor);
    close_log();
}

START_TEST(a_rundown_evicts_nothing_and_fits_a_full_log)
{
    open_log(1 * KIB, _i);
    for (int i = 0; i < 32; i++)
        ck_assert(append(8, false));
    for (int i = 0; i < 1000; i++)
        append(100, true);
    ck_assert_uint_eq(test_log.next_seq, 1033);
    ck_assert_uint_eq(test_log.first_seq, 1);
    ck_assert_int_eq(append(8, false), _i);
    close_log();
}

void session_log_tests(TCase *tests)
{
    tcase_add_loop_test(tests, records_and_gaps_account_for_every_seq, 0, 2);
    tcase_add_loop_test(tests, a_rundown_evicts_nothing_and_fits_a_full_log, 0, 2);
}
