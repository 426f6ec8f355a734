/* The unit tests. Run one suite with CK_RUN_SUITE=name. */
#ifndef TESTS_UNIT_SUITES_H
#define TESTS_UNIT_SUITES_H

#include <check.h>
#include <stdint.h>

/* Each is a file that defines `void NAME_tests(TCase *tests)`. */
#define SUITES(EACH)      \
    EACH(code_map)        \
    EACH(distribution)    \
    EACH(filters)         \
    EACH(json_values)     \
    EACH(log)             \
    EACH(limits)          \
    EACH(native_map)      \
    EACH(nesting)         \
    EACH(nettrace)        \
    EACH(parsing)         \
    EACH(perf_map_parser) \
    EACH(pgo)             \
    EACH(proto)           \
    EACH(session_log)     \
    EACH(stacks)          \
    EACH(sampling)        \
    EACH(unwind)          \
    EACH(vectors)         \
    EACH(span_tree)

#define DECLARE_SUITE(name) void name##_tests(TCase *tests);
SUITES(DECLARE_SUITE)

/* SplitMix64, so that a seed means the same everywhere. */
static inline uint64_t next_random(uint64_t *seed)
{
    uint64_t value = *seed += UINT64_C(0x9e3779b97f4a7c15);
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

/* ck_assert writes to a file each time that it passes, which is too slow for a loop of millions. */
#define require(condition, ...)        \
    do {                               \
        if (!(condition))              \
            ck_abort_msg(__VA_ARGS__); \
    } while (0)

#endif
