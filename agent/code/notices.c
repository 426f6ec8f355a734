#include "agent/code/notices.h"

#include "agent/code/heaps.h"
#include "agent/code/lock.h"
#include "agent/listeners/table.h"
#include "agent/writers.h"

/* A rundown lets go of the lock after so many, so that it never holds up a compiler. */
#define RANGES_PER_STEP 64

struct notice {
    struct notice *next;
    struct hearing hearing;
    enum code_event_id id;
    size_t size;
    uint8_t payload[];
};

/* The listeners that take ranges of each set of keywords. */
static uint32_t taking_jit, taking_precompiled, taking_either;

static THREAD_LOCAL struct notice *first, *last;

/* The code lock guards it. */
static uint8_t draft[CODE_EVENT_MAX_PAYLOAD];

void code_notices_refresh(void)
{
    store_ordered(&taking_jit, listeners_taking(CODE_PROVIDER, RINGSIDE_LEVEL_INFO, KEYWORD_JIT));
    store_ordered(&taking_precompiled, listeners_taking(CODE_PROVIDER, RINGSIDE_LEVEL_INFO, KEYWORD_PRECOMPILED));
    store_ordered(&taking_either, taking_jit | taking_precompiled);
}

static struct hearing hearing_of(const struct range *range)
{
    uint64_t keywords = code_event_keywords(range->kind, range->flags);
    struct hearing hearing;
    hearing_prepare(&hearing, keywords == KEYWORD_JIT           ? &taking_jit
                              : keywords == KEYWORD_PRECOMPILED ? &taking_precompiled
                                                                : &taking_either);
    return hearing;
}

static uint8_t *draft_range(const struct range *range, uint64_t size)
{
    return code_event_put_range(draft, (struct span){range->span.start, size}, range->kind, range->flags,
                                code_name(heap_description(range->heap)), range_description(range));
}

static bool queue_draft(struct hearing hearing, enum code_event_id id, const uint8_t *draft_end)
{
    size_t size = (size_t)(draft_end - draft);
    struct notice *notice = malloc(sizeof *notice + size);
    if (!notice) {
        listeners_miss(&hearing);
        return false;
    }
    *notice = (struct notice){.hearing = hearing, .id = id, .size = size};
    memcpy(notice->payload, draft, size);
    *(first ? &last->next : &first) = notice;
    last = notice;
    return true;
}

void code_notices_add(enum code_operation operation, const struct range *range, uint64_t from)
{
    if (likely(!load_relaxed(&taking_either)) || operation == CODE_RESIZE)
        return;
    struct hearing hearing = hearing_of(range);
    if (!hearing.listeners)
        return;
    bool as_declared = operation == CODE_LOAD && (range->flags & CODE_OPEN_ENDED);
    uint8_t *at = draft_range(range, as_declared ? 0 : range->span.size);
    if (operation == CODE_LOAD || operation == CODE_UNLOAD)
        queue_draft(hearing, operation == CODE_LOAD ? CODE_EVENT_LOAD : CODE_EVENT_UNLOAD, at);
    else
        queue_draft(hearing, CODE_EVENT_MOVE, put_number(at, from, 8));
}

void code_unlock_and_notify(void)
{
    struct notice *notice = first;
    first = NULL;
    code_unlock();
    for (struct notice *next; notice; notice = next) {
        next = notice->next;
        listeners_tell(&notice->hearing, code_event_schema(notice->id), &(struct record_parts){0}, notice->payload,
                       notice->size);
        free(notice);
    }
}

static struct hearing narrowed(struct hearing hearing, struct hearing newcomer)
{
    hearing.listeners &= newcomer.listeners;
    hearing.generation = newcomer.generation;
    return hearing;
}

void code_notices_give_rundown(struct hearing newcomer, bool by_name)
{
    uint64_t given = 0, seen = 0;
    bool uncertain = false;
    code_lock();
    bool is_worth_giving = by_name || code_heaps()->count > 0;
    for (int stubs = 0; stubs <= 1; stubs++) {
        const struct span_tree *level = code_table_level(stubs);
        for (const struct range *range = span_tree_at_or_after(level, 0); range;) {
            struct hearing hearing = narrowed(hearing_of(range), newcomer);
            uint64_t start = range->span.start;
            if (hearing.listeners) {
                bool queued = queue_draft(hearing, CODE_EVENT_PRESENT,
                                          code_event_put_text(draft_range(range, range->span.size), "start"));
                given += queued;
                uncertain |= !queued;
            }
            if (++seen % RANGES_PER_STEP == 0) {
                code_unlock_and_notify();
                code_lock_politely();
            }
            range = span_tree_after(level, start);
        }
    }
    /* Only the agent's thread runs an enumerator, and only for a server, so what one would give may be missing. */
    for (const struct ringside_code_heap *heap = span_tree_at_or_after(code_heaps(), 0); heap;
         heap = span_tree_after(code_heaps(), heap->key.start))
        uncertain |= heap->enumerator != NULL;
    struct hearing hearing;
    hearing_prepare(&hearing, &taking_either);
    if (is_worth_giving)
        queue_draft(narrowed(hearing, newcomer), CODE_EVENT_RUNDOWN_COMPLETE,
                    code_event_put_completion(draft, given, "start", uncertain));
    code_unlock_and_notify();
}
