#include "server/exports/nesting.h"

#include "tests/unit/suites.h"

#define SPANS 3000

struct span {
    int64_t start;
    int64_t end;
};

/* A viewer would draw `later`, which it is given second, wrongly. */
static bool clash(struct span earlier, struct span later)
{
    bool apart = earlier.end <= later.start || later.end < earlier.start;
    return !apart && !(later.start < earlier.start && earlier.end <= later.end);
}

START_TEST(accepted_spans_never_cross)
{
    uint64_t seed = (uint64_t)_i;
    static struct span accepted[SPANS];
    size_t count = 0;
    nesting filled = {0};
    for (int64_t i = 0, now = 0; i < SPANS; i++) {
        now += (int64_t)(next_random(&seed) % 8) - 1;
        uint64_t longest = next_random(&seed) % 50 == 0 ? 3000 : 6;
        struct span span = {now - (int64_t)(next_random(&seed) % longest), now};
        if (!nesting_accept(&filled, span.start, span.end, next_random(&seed) % 2 ? now : INT64_MIN))
            continue;
        for (size_t k = 0; k < count; k++)
            require(!clash(accepted[k], span), "span %d crosses an earlier one", (int)i);
        accepted[count++] = span;
    }
    ck_assert_uint_gt(count, SPANS / 4);
    free(filled.items);
}
END_TEST

START_TEST(spans_that_nest_are_accepted_in_little_memory)
{
    uint64_t seed = (uint64_t)_i;
    int64_t open[40];
    size_t depth = 0;
    nesting filled = {0};
    for (int64_t now = 0; now < 1000000; now++) {
        /* Rarely does it leave a level, so that outer spans have thousands of children. */
        size_t level = (size_t)(now / 30000 * 7 % 30);
        if (depth <= level || (depth < COUNT_OF(open) && next_random(&seed) % 4 == 0)) {
            open[depth++] = now;
            continue;
        }
        depth--;
        require(nesting_accept(&filled, open[depth], now, depth ? open[depth - 1] : INT64_MIN), "refused at %d",
                (int)now);
    }
    ck_assert_uint_le(filled.capacity, 256);
    free(filled.items);
}
END_TEST

void nesting_tests(TCase *tests)
{
    tcase_add_loop_test(tests, accepted_spans_never_cross, 0, 8);
    tcase_add_loop_test(tests, spans_that_nest_are_accepted_in_little_memory, 0, 3);
}
