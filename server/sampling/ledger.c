#include "server/sampling/ledger.h"

#include "proto/sampling/thread_watch.h"
#include "server/base/hash.h"

/* A thread that runs only in the kernel, or takes no signal, gives no stack. Its time waits no longer than this. */
#define LONGEST_CREDIT SECOND
#define MAX_WEIGHT (3600 * SECOND)

#define NO_STACK_NAME "[running, no stack]"

struct ledger_thread {
    UT_hash_handle hh;
    uint32_t tid;
    bool is_served;
    int64_t credit; /* time awake that has no stack yet */
    int64_t credited_at;
    struct buffer blocked_stack;
    struct buffer running_stack;
};

static void enter(struct ledger *ledger, struct sample_record record, const void *payload, size_t size)
{
    record.size = (uint32_t)size;
    char *at = buffer_reserve(&ledger->entries, sample_record_bytes(size));
    memcpy(mempcpy(at, &record, sizeof record), payload, size);
    ledger->entries.length += sample_record_bytes(size);
}

static void enter_sample(struct ledger *ledger, struct ledger_thread *thread, enum sample_kind kind, int64_t time,
                         int64_t weight, const struct buffer *stack)
{
    if (thread->is_served || weight == 0 || stack->length == 0)
        return;
    enter(ledger, (struct sample_record){kind, .tid = thread->tid, .time = time, .weight = weight}, stack->bytes,
          stack->length);
    thread->is_served = ledger->once;
    ledger->unserved -= ledger->once;
}

static void spend_credit(struct ledger *ledger, struct ledger_thread *thread, int64_t time)
{
    uint8_t bytes[64];
    struct stack_writer none = stack_writer_of(bytes, sizeof bytes);
    stack_add_name(&none, &(struct ringside_frame_name){.name = NO_STACK_NAME});
    struct buffer no_stack = {(char *)bytes, none.size, sizeof bytes};
    enter_sample(ledger, thread, SAMPLE_RUNNING, time, thread->credit,
                 thread->running_stack.length ? &thread->running_stack : &no_stack);
    thread->credit = 0;
}

static void forget(struct ledger *ledger, struct ledger_thread *thread)
{
    spend_credit(ledger, thread, thread->credited_at);
    ledger->unserved -= ledger->once && !thread->is_served;
    HASH_DEL(ledger->threads, thread);
    buffer_free(&thread->blocked_stack);
    buffer_free(&thread->running_stack);
    free(thread);
}

/* Only a round brings in a thread, so each is known to the watch, which tells when it has gone. */
static struct ledger_thread *find_thread(struct ledger *ledger, const struct sample_record *record)
{
    struct ledger_thread *thread;
    HASH_FIND(hh, ledger->threads, &record->tid, sizeof record->tid, thread);
    if (thread || (record->kind != SAMPLE_BLOCKED && record->kind != SAMPLE_AWAKE) ||
        (ledger->once && ledger->had_round) || HASH_COUNT(ledger->threads) >= WATCH_MAX_THREADS)
        return thread;
    thread = allocate_zeroed(sizeof *thread);
    thread->tid = record->tid;
    HASH_ADD(hh, ledger->threads, tid, sizeof thread->tid, thread);
    ledger->unserved += ledger->once;
    return thread;
}

static void keep(struct buffer *stack, const void *payload, size_t size)
{
    stack->length = 0;
    buffer_append(stack, payload, size);
}

static void take_wall(struct ledger *ledger, const struct sample_record *record, const void *payload)
{
    struct ledger_thread *thread = find_thread(ledger, record);
    switch (thread ? record->kind : 0) {
    case SAMPLE_RUNNING:
        keep(&thread->running_stack, payload, record->size);
        spend_credit(ledger, thread, record->time);
        break;
    case SAMPLE_INTERRUPTED:
        keep(&thread->blocked_stack, payload, record->size);
        enter_sample(ledger, thread, SAMPLE_BLOCKED, record->time, thread->credit, &thread->blocked_stack);
        thread->credit = 0;
        break;
    case SAMPLE_BLOCKED:
        keep(&thread->blocked_stack, payload, record->size);
        /* fall through */
    case SAMPLE_STILL_BLOCKED:
        enter_sample(ledger, thread, SAMPLE_BLOCKED, record->time, record->weight, &thread->blocked_stack);
        break;
    case SAMPLE_AWAKE:
        thread->credit += record->weight;
        thread->credited_at = record->time;
        if (thread->credit > LONGEST_CREDIT + 8 * ledger->period) {
            thread->running_stack.length = 0;
            spend_credit(ledger, thread, record->time);
        }
        break;
    case SAMPLE_THREAD_GONE:
        forget(ledger, thread);
        break;
    default:
        break;
    }
}

void ledger_take(struct ledger *ledger, const struct sample_record *record, const void *payload)
{
    if (record->weight < 0 || record->weight > MAX_WEIGHT)
        return;
    if (record->kind == SAMPLE_THREAD_NAME || (record->kind == SAMPLE_RUNNING && !ledger->is_wall))
        enter(ledger, *record, payload, record->size);
    else if (ledger->is_wall)
        take_wall(ledger, record, payload);
    if (record->kind == SAMPLE_RUNNING && ledger->processor_time < INT64_MAX - MAX_WEIGHT)
        ledger->processor_time += record->weight;
    ledger->had_round |= record->kind == SAMPLE_ROUND_END;
}

bool ledger_is_complete(const struct ledger *ledger)
{
    return ledger->once && ledger->had_round && ledger->unserved == 0;
}

void ledger_settle(struct ledger *ledger)
{
    while (ledger->threads)
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): removing the first moves the head on */
        forget(ledger, ledger->threads);
}
