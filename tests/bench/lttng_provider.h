/* LTTng-UST reads this header several times over, so it has the guard that LTTng prescribes. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER bench

#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "tests/bench/lttng_provider.h"

#if !defined(TESTS_BENCH_LTTNG_PROVIDER_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define TESTS_BENCH_LTTNG_PROVIDER_H

#include <lttng/tracepoint.h>

/* clang-format off */
LTTNG_UST_TRACEPOINT_EVENT(bench, pair, LTTNG_UST_TP_ARGS(uint64_t, first, uint64_t, second),
    LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(uint64_t, first, first)
                        lttng_ust_field_integer(uint64_t, second, second)))
LTTNG_UST_TRACEPOINT_EVENT(bench, text, LTTNG_UST_TP_ARGS(const char *, text),
    LTTNG_UST_TP_FIELDS(lttng_ust_field_string(text, text)))
LTTNG_UST_TRACEPOINT_EVENT(bench, statement, LTTNG_UST_TP_ARGS(const void *, handle, const char *, sql),
    LTTNG_UST_TP_FIELDS(lttng_ust_field_integer_hex(uintptr_t, handle, (uintptr_t)handle)
                        lttng_ust_field_string(sql, sql)))
LTTNG_UST_TRACEPOINT_EVENT(bench, request,
    LTTNG_UST_TP_ARGS(uint64_t, id, const char *, path, const char *, query, uint16_t, status),
    LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(uint64_t, id, id) lttng_ust_field_string(path, path)
                        lttng_ust_field_string(query, query) lttng_ust_field_integer(uint16_t, status, status)))
LTTNG_UST_TRACEPOINT_EVENT(bench, reply, LTTNG_UST_TP_ARGS(uint64_t, index, uint32_t, size),
    LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(uint64_t, index, index) lttng_ust_field_integer(uint32_t, size, size)))
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
