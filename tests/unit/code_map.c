/* What the scenario tests cannot reach: the limits of history, and changes that no sound agent sends. */
#include "server/symbols/code_map.h"
#include "tests/unit/suites.h"

static struct code_map map;
static void *description;
static long balance;

static void observe(void *context, const struct code_event *event)
{
    (void)context;
    balance += (event->operation == CODE_LOAD) - (event->operation == CODE_UNLOAD);
}

static bool apply(struct code_change change, int64_t time)
{
    bool described = change.operation <= CODE_PRESENT || change.operation == CODE_HEAP;
    return code_map_apply(&map, &change, described ? description : NULL, time, time, false);
}

static void open_map(void)
{
    code_description_create(&description, 0, "name", NULL);
    code_map_init(&map, 0, observe, NULL);
    apply((struct code_change){.operation = CODE_RUNDOWN_END}, 0);
    apply((struct code_change){.operation = CODE_HEAP}, 0);
    balance = 0;
}

static void close_map(void)
{
    code_map_clear(&map);
    free(description);
}

START_TEST(history_forgets_the_oldest_and_moves_its_horizon)
{
    open_map();
    for (uint32_t id = 1; id <= 1000; id++)
        apply((struct code_change){CODE_LOAD, RINGSIDE_CODE_METHOD, .range_id = id, .start = 4090, .size = 7 + id % 50},
              id * 10);
    code_history_trim(&map.history, map.history.bytes / 2);
    ck_assert_int_gt(map.history.horizon, 4000);
    for (int64_t time = 10; time < 10010; time += 5) {
        const struct code_range *range = code_map_resolve(&map, 4091, time);
        require(time < map.history.horizon ? !range : range && range->id == time / 10, "at %ld", time);
    }
    close_map();
}

START_TEST(the_next_range_at_an_address_is_the_first_that_a_search_by_time_finds)
{
    uint64_t seed = 5;
    open_map();
    for (uint32_t id = 1; id <= 400; id++) {
        uint64_t bits = next_random(&seed);
        apply((struct code_change){CODE_LOAD, RINGSIDE_CODE_METHOD, .range_id = id, .start = bits % 300,
                                   .size = 1 + (bits >> 16) % 40},
              id);
    }
    for (int step = 0; step < 20000; step++) {
        uint64_t bits = next_random(&seed), address = bits % 340;
        int64_t time = (int64_t)(bits >> 16 & 511), until = time + (int64_t)(bits >> 32 & 31);
        const struct code_range *expected = NULL;
        for (int64_t moment = time; moment <= until && !expected; moment++)
            expected = code_map_resolve(&map, address, moment);
        require(code_map_resolve_next(&map, address, time, until) == expected, "at step %d", step);
    }
    close_map();
}

START_TEST(doubt_is_never_forgotten)
{
    open_map();
    for (int64_t time = 100; time < 10000; time += 100) {
        code_map_begin_doubt(&map, time);
        ck_assert(code_map_in_doubt(&map, TIME_LATEST));
        code_map_end_doubt(&map, time + 10);
    }
    for (int64_t time = 100; time < 10000; time += 100)
        ck_assert(code_map_in_doubt(&map, time + 5));
    ck_assert(!code_map_in_doubt(&map, 99) && !code_map_in_doubt(&map, 9850) && !code_map_in_doubt(&map, TIME_LATEST));
    close_map();
}

START_TEST(nonsense_never_makes_ranges_overlap)
{
    uint64_t seed = 8;
    open_map();
    for (int step = 0; step < 100000; step++) {
        uint64_t bits = next_random(&seed), base = bits >> 63 ? 0 : UINT64_MAX - 300;
        apply(
            (struct code_change){
                .operation = (uint8_t)(bits % 64 < 60 ? 1 + bits % 6 : bits / 64 % 11),
                .kind = (uint8_t)(bits >> 12 & 7) % 6,
                .heap_id = bits >> 16 & 1,
                .range_id = bits >> 17 & 1,
                .start = base + (bits >> 20 & 31) * 8,
                .size = (bits >> 28 & 15) * 8,
                .other = base + (bits >> 36 & 31) * 8,
            },
            step - (int64_t)(bits >> 44 & 7));
        require(balance == (long)code_map_range_count(&map), "the observer is out of step at %d", step);
        const struct span_tree *level = &map.levels[step % 2];
        for (const struct span *span = span_tree_at_or_after(level, 0), *next; span; span = next) {
            next = span_tree_after(level, span->start);
            require(!next || span_end(span) <= next->start, "ranges overlap at step %d", step);
        }
    }
    close_map();
}

void code_map_tests(TCase *tests)
{
    tcase_add_test(tests, history_forgets_the_oldest_and_moves_its_horizon);
    tcase_add_test(tests, the_next_range_at_an_address_is_the_first_that_a_search_by_time_finds);
    tcase_add_test(tests, doubt_is_never_forgotten);
    tcase_add_test(tests, nonsense_never_makes_ranges_overlap);
}
