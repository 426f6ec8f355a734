#include "agent/emit.h"

#include "agent/clock.h"
#include "agent/listeners/scratch.h"
#include "agent/losses.h"
#include "agent/room_queue.h"
#include "agent/sampling/stacks.h"
#include "agent/thread_names.h"

/* A payload that listeners want is built in the thread's scratch space, and written from there. */
struct staged {
    struct emission emission;
    size_t size;
    uint64_t payload[RINGSIDE_MAX_PAYLOAD / 8];
};

_Static_assert(sizeof(struct staged) <= SCRATCH_BYTES, "a block holds the largest payload");

static struct lane *enter_any_lane(const struct emission *emission, size_t bytes)
{
    struct writer *writer = writer_for_thread();
    for (uint32_t depth = 0; writer && depth < MAX_DEPTH; depth++) {
        struct lane *lane = &writer->lanes[depth];
        if (!lane_enter(lane))
            continue;
        if (depth > 0)
            writer_note_record_elsewhere();
        if (lane_fits(lane, bytes))
            return lane;
        thread_names_introduce_self();
        struct room_request request = {.bytes = bytes, .tid = writer_thread_id(), .depth = depth};
        bool may_wait = depth == 0 && enable_word_wait_ms(emission->word) > 0;
        if (may_wait ? room_queue_wait(lane, request, emission->event) : lane_make_room(lane, &request))
            return lane;
        lane_leave(lane);
        break;
    }
    return NULL;
}

static OUT_OF_LINE struct lane *enter_or_drop(struct emission *emission, size_t size, size_t bytes)
{
    PRESERVE_ERRNO;
    uint16_t type = enable_word_type(emission->word);
    struct lane *lane = type && size <= RINGSIDE_MAX_PAYLOAD ? enter_any_lane(emission, bytes) : NULL;
    if (type && !lane)
        losses_count(writer_thread_id(), type);
    /* A span that begins for a listener alone may yet end in a session. */
    emission->ticks = type || (emission->parts.flags & RECORD_BEGIN) ? clock_ticks() : 0;
    if (lane)
        lane->latest = emission->ticks;
    return lane;
}

/* Appends all of the record but its payload, and returns the room for that. NULL: no session gets it. */
static ALWAYS_INLINE void *append_record(struct emission *emission, size_t size, struct lane **entered)
{
    uint16_t type = enable_word_type(emission->word);
    size_t parts_bytes = record_parts_bytes(&emission->parts), bytes = record_bytes(size) + parts_bytes;
    struct lane *lane = type && size <= RINGSIDE_MAX_PAYLOAD ? writer_enter_with_room(counting_writer, bytes) : NULL;
    if (likely(lane))
        emission->ticks = lane_stamp(lane);
    else if (!(lane = enter_or_drop(emission, size, bytes)))
        return NULL;
    struct record *record = lane_append_flagged(lane, type, emission->parts.flags, size, parts_bytes);
    record->ticks = emission->ticks;
    record_parts_write(&emission->parts, (uint8_t *)record + record_bytes(size));
    *entered = lane;
    return record + 1;
}

static OUT_OF_LINE void *append_with_stack(struct emission *emission, size_t size, struct lane **entered)
{
    PRESERVE_ERRNO;
    struct registers registers;
    REGISTERS_CAPTURE(&registers);
    struct stack_writer *stack = stacks_borrow_own(&registers, (uintptr_t)emission->caller, RECORD_MAX_STACK_BYTES);
    emission->parts.flags |= RECORD_STACK;
    emission->parts.stack = stack ? (const void *)stack->bytes : "";
    emission->parts.stack_bytes = stack ? (uint32_t)stack->size : 0;
    void *room = append_record(emission, size, entered);
    if (stack)
        stacks_return(stack);
    return room;
}

static ALWAYS_INLINE void *open_record(struct emission *emission, size_t size, struct lane **entered)
{
    return unlikely(emission->word & ENABLE_STACK) ? append_with_stack(emission, size, entered)
                                                   : append_record(emission, size, entered);
}

static int why_not_written(const struct emission *emission, size_t size)
{
    return size > RINGSIDE_MAX_PAYLOAD ? -EMSGSIZE : enable_word_type(emission->word) ? -ENOBUFS : 0;
}

static OUT_OF_LINE void tell_listeners(const struct emission *emission, const void *payload, size_t size)
{
    if (size > RINGSIDE_MAX_PAYLOAD)
        listeners_miss(&emission->hearing);
    else
        listeners_tell_event(&emission->hearing, emission->event, &emission->parts, payload, size);
}

int emit(struct emission *emission, const void *payload, size_t size)
{
    struct lane *lane;
    uint8_t *room = open_record(emission, size, &lane);
    if (likely(room)) {
        /* Most payloads are a few words, for which a call costs more than the copy. */
        if (size >= 8 && size <= 16) {
            memcpy(room, payload, 8);
            memcpy(room + size - 8, (const uint8_t *)payload + size - 8, 8);
        } else if (size > 0) {
            memcpy(room, payload, size);
        }
        lane_finish(lane);
    }
    if (unlikely(emission->word & ENABLE_LISTENED))
        tell_listeners(emission, payload, size);
    return room ? 0 : why_not_written(emission, size);
}

/* NULL if no listener is to have it. */
static struct staged *stage(struct emission *emission, size_t size)
{
    if (!(emission->word & ENABLE_LISTENED))
        return NULL;
    struct staged *staged = size <= RINGSIDE_MAX_PAYLOAD ? scratch_take() : NULL;
    if (!staged) {
        listeners_miss(&emission->hearing);
        return NULL;
    }
    emission->ticks = clock_ticks();
    staged->emission = *emission;
    staged->size = size;
    return staged;
}

static int emit_staged(struct staged *staged)
{
    int error = emit(&staged->emission, staged->payload, staged->size);
    scratch_give_back(staged);
    return error;
}

int emit_gathered(struct emission *emission, const struct iovec *parts, size_t count, size_t size)
{
    struct lane *lane;
    struct staged *staged = stage(emission, size);
    void *room = staged ? staged->payload : open_record(emission, size, &lane);
    if (!room)
        return why_not_written(emission, size);
    gather_into(room, parts, count);
    if (staged)
        return emit_staged(staged);
    lane_finish(lane);
    return 0;
}

void *emit_reserve(struct emission *emission, size_t size)
{
    struct staged *staged = stage(emission, size);
    if (staged)
        return staged->payload;
    struct lane *lane;
    void *room = open_record(emission, size, &lane);
    if (room)
        lane_hold_open(lane, room, enable_word_type(emission->word));
    return room;
}

void emit_finish_staged(void *payload, bool commit)
{
    struct staged *staged = (void *)((uintptr_t)payload - offsetof(struct staged, payload));
    if (!scratch_is_taken(staged))
        return;
    staged->emission.caller = __builtin_return_address(0);
    if (commit)
        emit_staged(staged);
    else
        scratch_give_back(staged);
}

int emit_refuse(struct ringside_event *event)
{
    struct emission emission;
    if (!event || !emission_prepare(&emission, event))
        return event ? 0 : -EINVAL;
    PRESERVE_ERRNO;
    if (enable_word_type(emission.word))
        losses_count(writer_thread_id(), enable_word_type(emission.word));
    if (emission.word & ENABLE_LISTENED)
        listeners_miss(&emission.hearing);
    return -EINVAL;
}
