/* Handing out numbered things with no lock, so that a signal handler may take one. */
#ifndef AGENT_BITMAP_H
#define AGENT_BITMAP_H

#include "proto/atomics.h"
#include "proto/basics.h"

/*
 * Sets the lowest clear bit below `count` and returns it, or -1. Lowest first keeps the pages in use few and warm. The
 * loop is bounded even if another process keeps changing the words.
 */
static inline long bitmap_take(uint64_t *words, size_t count)
{
    for (size_t base = 0; base < count; base += 64, words++) {
        for (uint64_t taken = load_relaxed(words); taken != UINT64_MAX;) {
            unsigned index = (unsigned)__builtin_ctzll(~taken);
            if (base + index >= count)
                return -1;
            uint64_t bit = UINT64_C(1) << index;
            uint64_t before = fetch_or(words, bit);
            if (!(before & bit))
                return (long)(base + index);
            taken |= before;
        }
    }
    return -1;
}

static inline void bitmap_release(uint64_t *words, size_t index)
{
    fetch_and(&words[index / 64], ~(UINT64_C(1) << index % 64));
}

#endif
