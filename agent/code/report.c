#include "agent/code/report.h"

#include "agent/clock.h"
#include "agent/code/lock.h"
#include "agent/losses.h"
#include "agent/memory.h"
#include "agent/writers.h"

/* Whoever holds the code lock owns this lane. */
static struct lane lane;
static bool reporting;

void code_report_start(void)
{
    code_lock();
    lane_release(&lane);
    reporting = true;
    code_unlock();
}

void code_report_stop(void)
{
    code_lock();
    reporting = false;
    code_unlock();
}

void code_report_forget(void)
{
    lane = (struct lane){0};
    reporting = false;
}

static bool write_change(struct code_change change, const struct code_description *description, uint64_t ticks)
{
    size_t size = sizeof change + (description ? description->bytes : 0);
    if (!lane_fits(&lane, record_bytes(size)) &&
        !lane_make_room(&lane, &(struct room_request){.bytes = record_bytes(size), .for_code = true}))
        return false;
    change.tid = writer_thread_id();
    writer_note_record_elsewhere();
    struct record *record = lane_append(&lane, TYPE_CODE_CHANGE, size);
    struct code_change *payload = (void *)(record + 1);
    record->ticks = ticks;
    *payload = change;
    if (description)
        memcpy(payload + 1, description, description->bytes);
    lane_publish(&lane, lane.chunk, lane.header, lane.used);
    return true;
}

static bool write_range(enum code_operation operation, const struct range *range, uint64_t other, uint64_t ticks)
{
    struct code_change change = {
        .operation = (uint8_t)operation,
        .kind = range->kind,
        .flags = range->flags,
        .heap_id = (uint32_t)range->heap->key.start,
        .range_id = range->id,
        .start = range->span.start,
        .size = range->span.size,
        .other = other,
    };
    return write_change(change, operation <= CODE_PRESENT ? range_description(range) : NULL, ticks);
}

static bool write_heap(enum code_operation operation, const struct ringside_code_heap *heap)
{
    struct code_change change = {
        .operation = (uint8_t)operation,
        .flags = heap->enumerator ? CODE_ENUMERATED : 0,
        .heap_id = (uint32_t)heap->key.start,
        .start = heap->bounds.start,
        .size = heap->bounds.size,
        .other = heap->end,
    };
    return write_change(change, operation == CODE_HEAP ? heap_description(heap) : NULL, clock_ticks());
}

static void count_loss(enum code_operation operation)
{
    fetch_add(&memory_current()->header->code_changes_lost, 1);
    if (operation == CODE_LOAD || operation == CODE_MOVE || operation == CODE_UNLOAD)
        losses_count(writer_thread_id(), TYPE_CODE_CHANGE);
    connection_ring_doorbell(memory_current()->header);
}

void code_report_change(enum code_operation operation, const struct range *range, uint64_t old_start)
{
    if (reporting && !write_range(operation, range, operation == CODE_PRESENT ? range->since : old_start, range->since))
        count_loss(operation);
}

void code_report_heap(enum code_operation operation, const struct ringside_code_heap *heap)
{
    if (reporting && !write_heap(operation, heap))
        count_loss(operation);
}

bool code_report_present_range(const struct range *range)
{
    return write_range(CODE_PRESENT, range, range->since, clock_ticks());
}

bool code_report_present_heap(const struct ringside_code_heap *heap)
{
    return write_heap(CODE_HEAP, heap);
}

bool code_report_rundown_begin(void)
{
    uint64_t lost = load_ordered(&memory_current()->header->code_changes_lost);
    return write_change((struct code_change){.operation = CODE_RUNDOWN_BEGIN, .other = lost}, NULL, clock_ticks());
}

bool code_report_rundown_end(uint32_t serial)
{
    return write_change((struct code_change){.operation = CODE_RUNDOWN_END, .other = serial}, NULL, clock_ticks());
}

bool code_report_has_room_for_rundown(void)
{
    if (!reporting)
        return false;
    const struct pool *pool = &memory_current()->pools[POOL_CODE];
    uint32_t taken = 0;
    for (size_t word = 0; word * 64 < pool->shape.chunk_count; word++)
        taken += (uint32_t)__builtin_popcountll(load_relaxed(&pool->taken[word]));
    return taken <= pool->shape.chunk_count / 2;
}
