/* What an agent puts in a sampler's ring: records, and the stacks in them. The first byte chooses the mode and place.
 */
#include "proto/unwind/stack.h"
#include "server/sampling/agent_stream.h"
#include "server/sampling/raw_stack.h"
#include "tests/fuzz/support/fuzz.h"

#define IS_WALL 1
#define ONCE 2

static struct sampling_memory memory;

void fuzz_prepare(void)
{
    uint8_t frames[128] = {0};
    struct stack_writer stack = stack_writer_of(frames, sizeof frames);
    stack_add_address(&stack, 0x1010);
    stack_add_name(&stack, &(struct ringside_frame_name){.name = "main", .file = "a.lua", .tier = "c2", .line = 3});
    static const uint32_t kinds[] = {SAMPLE_THREAD_NAME, SAMPLE_AWAKE,         SAMPLE_BLOCKED, SAMPLE_RUNNING,
                                     SAMPLE_ROUND_END,   SAMPLE_STILL_BLOCKED, SAMPLE_AWAKE,   SAMPLE_INTERRUPTED,
                                     SAMPLE_AWAKE,       SAMPLE_THREAD_GONE};
    for (unsigned mode = 0; mode <= (IS_WALL | ONCE); mode++) {
        AUTO_BUFFER seed = {0};
        fuzz_put_number(&seed, mode | 0x40, 1);
        for (uint32_t i = 0; i < 2 * COUNT_OF(kinds); i++) {
            struct sample_record record = {kinds[i / 2], (uint32_t)stack.size, 7 + i % 2, 0, i, 10 * MILLISECOND};
            buffer_append(&seed, &record, sizeof record);
            buffer_append(&seed, frames, ROUND_UP(stack.size, 8));
        }
        fuzz_add_seed(seed.bytes, seed.length);
    }
}

/* A stack that can be read is written again as the same frames. */
static void check_stack(const void *bytes, size_t size)
{
    static struct sample_frame frames[LIMIT_STACK_FRAMES];
    static uint8_t again[STACK_MAX_BYTES];
    struct sample sample;
    if (!raw_stack_read(bytes, size, frames, &sample))
        return;
    struct stack_writer stack = stack_writer_of(again, sizeof again);
    for (const struct sample_frame *frame = frames; frame < frames + sample.frame_count; frame++) {
        struct ringside_frame_name name = {.name = frame->name,
                                           .module = frame->module,
                                           .file = frame->file,
                                           .tier = frame->tier,
                                           .line = frame->line};
        if (frame->address)
            stack_add_address(&stack, frame->address);
        else
            stack_add_name(&stack, &name);
    }
    fuzz_require(size - stack.size < 8 && memcmp(again + 8, (const uint8_t *)bytes + 8, stack.size - 8) == 0);
}

/* Of the records at the start of the bytes, but for names. It checks their stacks. */
static __int128_t total_weight(struct byte_reader records)
{
    __int128_t total = 0;
    struct sample_record record;
    for (const void *head; (head = read_bytes(&records, sizeof record));) {
        memcpy(&record, head, sizeof record);
        total += record.kind == SAMPLE_THREAD_NAME ? 0 : MAX(record.weight, 0);
        const void *payload = read_bytes(&records, ROUND_UP((size_t)record.size, 8));
        if (payload && record.size <= STACK_MAX_BYTES)
            check_stack(payload, record.size);
    }
    return total;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct byte_reader input = byte_reader_of(bytes, size);
    size_t choice = read_number(&input, 1), before_wrap = MIN(choice, input.left) / 8 * 8;
    input.left -= input.left % 8;
    struct agent_stream stream = {.memory = &memory, .read = SAMPLING_RING_BYTES - before_wrap};
    memcpy(memory.ring + stream.read, input.at, before_wrap);
    memcpy(memory.ring, input.at + before_wrap, input.left - before_wrap);
    struct ledger ledger = {
        .is_wall = choice & IS_WALL, .once = (choice & IS_WALL) && (choice & ONCE), .period = MILLISECOND};
    agent_stream_read(&stream, &ledger);
    ledger_settle(&ledger);

    /* No time is made up. A record that the input's end cuts short is read with zeros for the rest. */
    AUTO_BUFFER padded = {0};
    buffer_append(&padded, input.at, input.left);
    buffer_append(&padded, &(struct sample_record){0}, sizeof(struct sample_record));
    fuzz_require(total_weight(byte_reader_of(ledger.entries.bytes, ledger.entries.length)) <=
                 total_weight(byte_reader_of(padded.bytes, padded.length)));
    fuzz_require(ledger.unserved == 0);
    buffer_free(&ledger.entries);
    memset(memory.ring, 0, input.left);
    memset(memory.ring + SAMPLING_RING_BYTES - before_wrap, 0, before_wrap);
    return 0;
}
