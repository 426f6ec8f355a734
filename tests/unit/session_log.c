#include "server/sessions/log.h"
#include "server/sessions/text_block.h"
#include "tests/unit/suites.h"

static struct session_log test_log;
static struct log_pen pen;

static void open_log(uint64_t max_bytes, bool overwrite)
{
    session_log_init(&test_log, max_bytes, overwrite);
    struct origin *origin = origin_create((struct id){"p"}, 1, "test", "native");
    pen = (struct log_pen){event_type_create(BUILTIN_LOST, builtin_schema(BUILTIN_LOST), origin), 0};
    origin_release(origin);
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
    log_cursor_advance(cursor, 1, log_record_length(record));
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
        require(test_log.bytes <= MAX(4 * KIB, log_record_bytes(9000, false)), "%lu bytes are held", test_log.bytes);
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

/* How often the leader is told to wait. Meanwhile another reader takes the newest block, or stands still. */
static unsigned count_waits(uint64_t newest, bool others_move)
{
    struct text_patience patience = {0};
    unsigned waits = 0;
    for (; waits < 1000; waits++) {
        if (others_move)
            text_block_release(text_cache_find(NULL, newest, 1, 0, SIZE_MAX));
        if (!text_cache_asks_to_wait(&patience))
            break;
    }
    return waits;
}

START_TEST(a_leading_reader_waits_only_when_far_ahead_and_never_for_long)
{
    for (uint64_t seq = 1; seq <= 40; seq++) {
        struct text_block *block = text_block_create(100 * KIB);
        block->first_seq = seq;
        text_cache_keep(block);
        text_block_release(block);
        if (seq == 2)
            ck_assert_uint_eq(count_waits(seq, true), 0);
    }
    unsigned for_still = count_waits(40, false), for_moving = count_waits(40, true);
    ck_assert_uint_lt(for_still, for_moving);
    ck_assert_uint_lt(for_moving, 100);
    text_cache_drop(NULL);
    ck_assert_ptr_null(text_cache_find(NULL, 40, 1, 0, 2));
}

void session_log_tests(TCase *tests)
{
    tcase_add_test(tests, a_leading_reader_waits_only_when_far_ahead_and_never_for_long);
    tcase_add_loop_test(tests, records_and_gaps_account_for_every_seq, 0, 2);
    tcase_add_loop_test(tests, a_rundown_evicts_nothing_and_fits_a_full_log, 0, 2);
}
