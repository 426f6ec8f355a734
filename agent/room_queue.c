#include "agent/room_queue.h"

#include "agent/enable_word.h"
#include "agent/host.h"
#include "agent/memory.h"

/* When the queue has not moved for so long, its head may be gone, by longjmp or fork: the others try out of turn. */
#define STALL (10 * MILLISECOND)

/* A ticket's turn has come once `serving` has reached it. Any number may have their turn, so nobody is passed over. */
static uint32_t next_ticket, serving;

/* Futexes, by ticket, so that a turn wakes few besides the writer whose turn it is. */
static uint32_t bells[64];

/* One more than the value of `frees` when a wait last timed out; until that changes, waiting is no use. */
static uint64_t gave_up_at;

static bool has_turn(uint32_t ticket, uint32_t served)
{
    return (int32_t)(served - ticket) >= 0;
}

static void pass_turn_on(uint32_t ticket)
{
    uint32_t next = ticket + 1, *bell = &bells[next % COUNT_OF(bells)];
    for (uint32_t served = load_ordered(&serving); !has_turn(next, served);)
        if (compare_exchange(&serving, &served, next))
            break;
    fetch_add(bell, 1);
    if (load_ordered(&next_ticket) != next)
        futex_wake(bell);
}

/* Returns when it is the ticket's turn, the queue stalls, or the deadline has passed. */
static void await_turn(uint32_t ticket, int64_t deadline)
{
    uint32_t *bell = &bells[ticket % COUNT_OF(bells)], served_before = load_ordered(&serving);
    for (int64_t moved_at = time_now(CLOCK_MONOTONIC);;) {
        uint32_t rings = load_ordered(bell), served = load_ordered(&serving);
        int64_t now = time_now(CLOCK_MONOTONIC);
        moved_at = served == served_before ? moved_at : now;
        served_before = served;
        int64_t left = MIN(deadline, moved_at + STALL) - now;
        if (has_turn(ticket, served) || left <= 0)
            return;
        futex_wait(bell, rings, left);
    }
}

static void await_free_chunk(struct shared_header *header, uint32_t frees, int64_t timeout)
{
    fetch_add(&header->waiters, 1);
    connection_ring_doorbell(header);
    futex_wait(&header->frees, frees, timeout);
    fetch_sub(&header->waiters, 1);
}

/* Read each time round, so that a writer is let go when the session or the server is. */
static int64_t patience_of(const struct ringside_event *event)
{
    return enable_word_wait_ms(load_ordered(&event->private_enabled)) * MILLISECOND;
}

static bool waiting_is_no_use(uint32_t frees)
{
    return load_relaxed(&gave_up_at) == (uint64_t)frees + 1;
}

static bool wait_in_line(struct lane *lane, const struct room_request *request, const struct ringside_event *event,
                         uint32_t ticket)
{
    for (int64_t start = time_now(CLOCK_MONOTONIC);;) {
        await_turn(ticket, start + patience_of(event));
        struct shared_memory *memory = memory_current();
        if (!memory)
            return false;
        uint32_t frees = load_ordered(&memory->header->frees);
        if (lane_make_room(lane, request))
            return true;
        int64_t patience = patience_of(event), left = start + patience - time_now(CLOCK_MONOTONIC);
        if (patience == 0 || waiting_is_no_use(frees))
            return false;
        if (left <= 0) {
            store_relaxed(&gave_up_at, (uint64_t)frees + 1);
            return false;
        }
        if (has_turn(ticket, load_ordered(&serving)))
            await_free_chunk(memory->header, frees, left);
    }
}

bool room_queue_wait(struct lane *lane, struct room_request request, const struct ringside_event *event)
{
    struct shared_memory *memory = memory_current();
    if (!memory || waiting_is_no_use(load_ordered(&memory->header->frees)))
        return lane_make_room(lane, &request);
    request.defers = load_ordered(&serving) != load_ordered(&next_ticket);
    if (lane_make_room(lane, &request))
        return true;
    request.defers = false;
    uint32_t ticket = fetch_add(&next_ticket, 1);
    bool has_room = wait_in_line(lane, &request, event, ticket);
    pass_turn_on(ticket);
    return has_room;
}
