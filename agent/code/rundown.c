#include "agent/code/rundown.h"

#include "agent/code/enumeration.h"
#include "agent/code/heaps.h"
#include "agent/code/lock.h"
#include "agent/code/report.h"

#define REPORTS_PER_STEP 64

enum phase {
    IDLE,
    BEGIN,
    HEAPS,
    RANGES,
    STUBS,
    ENUMERATORS,
    END,
};

void rundown_request(struct rundown *rundown, uint32_t serial)
{
    *rundown = (struct rundown){.phase = BEGIN, .serial = serial};
}

static const struct span_tree *tree_of(enum phase phase)
{
    return phase == RANGES || phase == STUBS ? code_table_level(phase == STUBS) : code_heaps();
}

static bool next_phase(struct rundown *rundown)
{
    rundown->phase = rundown->phase == END ? IDLE : rundown->phase + 1;
    rundown->next = 0;
    return true;
}

/* False if it can go no further: there is no room, or `*enumerated_heap` must be run first. */
static bool report_next(struct rundown *rundown, uint64_t *enumerated_heap)
{
    if (rundown->phase == BEGIN)
        return code_report_rundown_begin() && next_phase(rundown);
    if (rundown->phase == END)
        return code_report_rundown_end(rundown->serial) && next_phase(rundown);

    const struct span *item = span_tree_at_or_after(tree_of(rundown->phase), rundown->next);
    if (!item)
        return next_phase(rundown);
    const struct ringside_code_heap *heap = (const void *)item;
    if (rundown->phase == ENUMERATORS && heap->enumerator) {
        *enumerated_heap = item->start;
        return false;
    }
    bool reported =
        rundown->phase == ENUMERATORS ||
        (rundown->phase == HEAPS ? code_report_present_heap(heap) : code_report_present_range((void *)item));
    if (reported)
        rundown->next = item->start + 1;
    return reported;
}

enum rundown_status rundown_step(struct rundown *rundown, bool may_enumerate)
{
    if (rundown->phase == IDLE)
        return RUNDOWN_IDLE;
    uint64_t enumerated_heap = 0;
    code_lock_politely();
    bool going = true;
    for (int i = 0; i < REPORTS_PER_STEP && going && rundown->phase != IDLE; i++)
        going = code_report_has_room_for_rundown() && report_next(rundown, &enumerated_heap);
    code_unlock();

    if (enumerated_heap && may_enumerate) {
        enumeration_run(enumerated_heap);
        rundown->next = enumerated_heap + 1;
        going = true;
    }
    return rundown->phase == IDLE ? RUNDOWN_IDLE : going ? RUNDOWN_MORE : RUNDOWN_NO_ROOM;
}
