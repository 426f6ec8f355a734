#include <sys/mman.h>

#include "proto/unwind/stack.h"
#include "server/sampling/agent_stream.h"
#include "server/sampling/raw_stack.h"
#include "tests/unit/suites.h"

static void give(struct ledger *ledger, enum sample_kind kind, uint32_t tid, int64_t weight, uint64_t address)
{
    uint64_t stack[] = {STACK_WHOLE, address};
    ledger_take(ledger, &(struct sample_record){kind, address ? sizeof stack : 0, tid, 0, 1, weight}, stack);
}

/* As "tid:leaf:weight ", for each entry. */
static void assert_entries(struct ledger *ledger, const char *expected)
{
    AUTO_BUFFER text = {0};
    static struct sample_frame frames[LIMIT_STACK_FRAMES];
    ledger_settle(ledger);
    for (size_t offset = 0; offset < ledger->entries.length;) {
        const struct sample_record *record = (const void *)(ledger->entries.bytes + offset);
        struct sample sample;
        ck_assert(raw_stack_read(record + 1, record->size, frames, &sample));
        buffer_printf(&text, "%u:%x:%d ", record->tid, (unsigned)frames[0].address, (int)record->weight);
        offset += sample_record_bytes(record->size);
    }
    ck_assert_str_eq(buffer_text(&text), expected);
    buffer_free(&ledger->entries);
}

START_TEST(wall_time_goes_to_the_blocked_stack_or_the_next_running_one)
{
    struct ledger ledger = {.is_wall = true, .period = 10};
    give(&ledger, SAMPLE_BLOCKED, 1, 10, 0xA);
    give(&ledger, SAMPLE_STILL_BLOCKED, 1, 11, 0);
    give(&ledger, SAMPLE_RUNNING, 1, 10, 0xB);
    give(&ledger, SAMPLE_AWAKE, 1, 12, 0);
    give(&ledger, SAMPLE_AWAKE, 1, 13, 0);
    give(&ledger, SAMPLE_RUNNING, 1, 10, 0xC);
    give(&ledger, SAMPLE_AWAKE, 1, 14, 0);
    give(&ledger, SAMPLE_THREAD_GONE, 1, 0, 0);
    give(&ledger, SAMPLE_AWAKE, 2, 15, 0);
    assert_entries(&ledger, "1:a:10 1:a:11 1:c:25 1:c:14 2:0:15 ");
}
END_TEST

START_TEST(once_gives_one_stack_for_each_thread_of_the_first_round)
{
    struct ledger ledger = {.is_wall = true, .once = true, .period = 10};
    give(&ledger, SAMPLE_BLOCKED, 1, 1, 0xA);
    give(&ledger, SAMPLE_AWAKE, 2, 1, 0);
    give(&ledger, SAMPLE_ROUND_END, 0, 0, 0);
    give(&ledger, SAMPLE_STILL_BLOCKED, 1, 10, 0);
    give(&ledger, SAMPLE_BLOCKED, 3, 10, 0xC);
    ck_assert(!ledger_is_complete(&ledger));
    give(&ledger, SAMPLE_RUNNING, 2, 10, 0xB);
    ck_assert(ledger_is_complete(&ledger));
    assert_entries(&ledger, "1:a:1 2:b:1 ");
}
END_TEST

START_TEST(a_ring_of_nonsense_is_read_or_refused)
{
    static struct sample_frame frames[LIMIT_STACK_FRAMES];
    struct agent_stream stream = {
        .memory = mmap(NULL, sizeof *stream.memory, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)};
    struct ledger ledger = {.is_wall = _i % 2, .period = 10};
    uint64_t seed = (uint64_t)_i, refusals = 0, stacks = 0;
    for (int round = 0; round < 3000; round++) {
        uint32_t *words = (void *)stream.memory->ring;
        for (size_t i = 0; i < 400; i++) {
            uint64_t value = next_random(&seed);
            words[(stream.read / 4 + i) % (SAMPLING_RING_BYTES / 4)] =
                (uint32_t)(value % 16 ? value >> 61 : value >> value % 59);
        }
        words[(stream.read / 4 + 1) % (SAMPLING_RING_BYTES / 4)] |= round % 2 ? 64 : 0;
        refusals += !agent_stream_read(&stream, &ledger);
        for (size_t offset = 0; offset < ledger.entries.length;) {
            const struct sample_record *record = (const void *)(ledger.entries.bytes + offset);
            struct sample sample;
            stacks += raw_stack_read(record + 1, record->size, frames, &sample);
            offset += sample_record_bytes(record->size);
        }
        ledger.entries.length = 0;
    }
    ck_assert(refusals > 0 && stacks > 0);
    ledger_settle(&ledger);
    buffer_free(&ledger.entries);
    agent_stream_close(&stream);
}
END_TEST

void sampling_tests(TCase *tests)
{
    tcase_add_test(tests, wall_time_goes_to_the_blocked_stack_or_the_next_running_one);
    tcase_add_test(tests, once_gives_one_stack_for_each_thread_of_the_first_round);
    tcase_add_loop_test(tests, a_ring_of_nonsense_is_read_or_refused, 0, 2);
}
