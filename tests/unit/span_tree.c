#include "proto/span_tree.h"
#include "tests/unit/suites.h"

#define SLOTS 40000

/* Slot n may hold a span at 4 n. */
static struct span *slots[SLOTS];

static struct span *scan(long slot, long step)
{
    while (slot >= 0 && slot < SLOTS && !slots[slot])
        slot += step;
    return slot >= 0 && slot < SLOTS ? slots[slot] : NULL;
}

static void set_slot(struct span_tree *tree, size_t slot, bool filled)
{
    if (slots[slot] && !filled) {
        span_tree_remove(tree, slots[slot]);
        free(slots[slot]);
        slots[slot] = NULL;
    } else if (!slots[slot] && filled) {
        slots[slot] = malloc(sizeof(struct span));
        *slots[slot] = (struct span){4 * slot, 2};
        require(span_tree_reserve(tree), "out of memory");
        span_tree_insert(tree, slots[slot]);
    }
}

/* It fills and empties twice, in order or at random, so the tree grows and loses every level. */
START_TEST(searches_agree_with_an_array)
{
    uint64_t seed = 6;
    struct span_tree tree = {0};
    for (size_t step = 0; step < 4 * SLOTS; step++) {
        size_t slot = _i == 0 ? step % SLOTS : _i == 1 ? SLOTS - 1 - step % SLOTS : step * 7919 % SLOTS;
        set_slot(&tree, slot, step / SLOTS % 2 == 0);
        if (step % 16 != 0)
            continue;
        uint64_t address = next_random(&seed) % (4 * SLOTS);
        long at = (long)address / 4;
        require(span_tree_at_or_before(&tree, address) == scan(at, -1), "before, at step %zu", step);
        require(span_tree_after(&tree, address) == scan(at + 1, 1), "after, at step %zu", step);
        require(span_tree_at_or_after(&tree, address) == scan(at + (address % 4 != 0), 1), "from, at step %zu", step);
        require(span_tree_containing(&tree, address) == (address % 4 < 2 ? slots[at] : NULL), "in, at step %zu", step);
    }
    ck_assert_uint_eq(tree.count, 0);
    ck_assert_ptr_null(tree.root);
    span_tree_clear(&tree, free);
}

void span_tree_tests(TCase *tests)
{
    tcase_add_loop_test(tests, searches_agree_with_an_array, 0, 3);
}
