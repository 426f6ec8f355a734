/* Names for the memory orderings. They act on plain integers, so that a struct can describe shared memory exactly. */
#ifndef PROTO_ATOMICS_H
#define PROTO_ATOMICS_H

#include <stdbool.h>

#define load_relaxed(at) __atomic_load_n(at, __ATOMIC_RELAXED)
#define load_acquire(at) __atomic_load_n(at, __ATOMIC_ACQUIRE)
#define load_ordered(at) __atomic_load_n(at, __ATOMIC_SEQ_CST)
#define store_relaxed(at, value) __atomic_store_n(at, value, __ATOMIC_RELAXED)
#define store_release(at, value) __atomic_store_n(at, value, __ATOMIC_RELEASE)
#define store_ordered(at, value) __atomic_store_n(at, value, __ATOMIC_SEQ_CST)

/* No read-modify-write lies on a hot path, so all take the strongest ordering. Each returns the old value. */
#define exchange(at, value) __atomic_exchange_n(at, value, __ATOMIC_SEQ_CST)
#define fetch_add(at, value) __atomic_fetch_add(at, value, __ATOMIC_SEQ_CST)
#define fetch_sub(at, value) __atomic_fetch_sub(at, value, __ATOMIC_SEQ_CST)
#define fetch_or(at, value) __atomic_fetch_or(at, value, __ATOMIC_SEQ_CST)
#define fetch_and(at, value) __atomic_fetch_and(at, value, __ATOMIC_SEQ_CST)

/* On failure `*expected` becomes what was there. */
#define compare_exchange(at, expected, value) \
    __atomic_compare_exchange_n(at, expected, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)

/* Orders a thread against its own signal handlers, and against membarrier(2). */
#define compiler_fence() __atomic_signal_fence(__ATOMIC_SEQ_CST)

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

#endif
