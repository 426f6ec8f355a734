#include "runtime/collector.h"

#include "diagnostics.h"
#include "runtime/method.h"
#include "settings.h"
#include "support.h"

#define OBJECTS_PER_CARD ((1u << CARD_SHIFT) / (uint32_t)sizeof(struct object))
#define FULL_EVERY 16 /* collections */

/* A dynamic function holds code as well, so it counts as this many allocations. */
#define FUNCTION_COST 256

enum age {
    FREE,
    YOUNG,
    OLD /* marking an object is making it old */
};

/* A stack of indexes into `objects`. */
struct cells {
    uint32_t count;
    uint32_t items[MAX_OBJECTS];
};

static _Alignas(1 << CARD_SHIFT) struct object objects[MAX_OBJECTS];
static uint8_t ages[MAX_OBJECTS];
static uint8_t cards[MAX_OBJECTS / OBJECTS_PER_CARD];
static uint32_t high_water; /* cells from here on were never used */
static struct cells young, unscanned, vacant;
static uint32_t allocations; /* since the last collection */
static uint32_t collections;
static const uintptr_t *stack_end;

uintptr_t collector_card_bias;

void collector_start(const void *stack_base)
{
    stack_end = stack_base;
    collector_card_bias = (uintptr_t)cards - ((uintptr_t)objects >> CARD_SHIFT);
}

void collector_store(value *field, value stored)
{
    *field = stored;
    if (!is_integer(stored))
        cards[((uintptr_t)field - (uintptr_t)objects) >> CARD_SHIFT] = 1;
}

static void push(struct cells *cells, uint32_t cell)
{
    cells->items[cells->count++] = cell;
}

/* `word` may be anything. */
static void mark(uintptr_t word)
{
    uintptr_t cell = (word - (uintptr_t)objects) / sizeof(struct object);
    if (cell < high_water && ages[cell] == YOUNG) {
        ages[cell] = OLD;
        push(&unscanned, (uint32_t)cell);
    }
}

static void mark_fields(uint32_t cell)
{
    for (unsigned field = 0; field < MAX_FIELDS; field++)
        if (is_object(objects[cell].fields[field]))
            mark(objects[cell].fields[field]);
}

/* Not inlined, so that the registers which its caller saved lie above its frame. It reads across others' frames. */
__attribute__((noinline, no_sanitize("address", "thread", "undefined"))) static void mark_from_stack(void)
{
    for (const uintptr_t *word = __builtin_frame_address(0); word < stack_end; word++)
        mark(*word);
}

static void mark_from_cards(void)
{
    for (uint32_t card = 0; card * OBJECTS_PER_CARD < high_water; card++) {
        if (!cards[card])
            continue;
        cards[card] = 0;
        for (uint32_t cell = card * OBJECTS_PER_CARD; cell < (card + 1) * OBJECTS_PER_CARD; cell++)
            if (ages[cell] == OLD)
                mark_fields(cell);
    }
}

static void make_all_young(void)
{
    for (uint32_t cell = 0; cell < high_water; cell++) {
        if (ages[cell] == OLD) {
            ages[cell] = YOUNG;
            push(&young, cell);
        }
    }
}

static void sweep(void)
{
    while (young.count) {
        uint32_t cell = young.items[--young.count];
        if (ages[cell] == OLD)
            continue;
        if (program.classes[objects[cell].class_id].is_function)
            method_destroy_dynamic(&objects[cell]);
        ages[cell] = FREE;
        push(&vacant, cell);
    }
}

static void collect(bool is_full)
{
    __builtin_unwind_init(); /* puts the callers' registers on the stack */
    diagnostics_collecting(is_full);
    uint64_t start = nanoseconds(CLOCK_MONOTONIC);
    uint32_t vacant_before = vacant.count;
    if (is_full)
        make_all_young();
    mark_from_cards();
    mark_from_stack();
    while (unscanned.count)
        mark_fields(unscanned.items[--unscanned.count]);
    sweep();
    allocations = 0;
    diagnostics_collected(is_full, high_water - vacant.count, vacant.count - vacant_before,
                          nanoseconds(CLOCK_MONOTONIC) - start);
}

uint32_t collector_collect_all(void)
{
    collect(true);
    return high_water - vacant.count;
}

struct object *collector_allocate(uint32_t class_id, uint32_t line)
{
    if (allocations >= settings.nursery)
        collect(++collections % FULL_EVERY == 0);
    if (!vacant.count && high_water == MAX_OBJECTS && collector_collect_all() == MAX_OBJECTS)
        fail(line, "out of memory: at most %d objects can be alive", MAX_OBJECTS);
    allocations += program.classes[class_id].is_function ? FUNCTION_COST : 1;

    uint32_t cell = vacant.count ? vacant.items[--vacant.count] : high_water++;
    ages[cell] = YOUNG;
    push(&young, cell);
    objects[cell].class_id = class_id;
    for (unsigned field = 0; field < MAX_FIELDS; field++)
        objects[cell].fields[field] = NIL;
    return &objects[cell];
}
