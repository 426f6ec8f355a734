/* The events that both tracers have. A program is built for Ringside or, with -DWITH_LTTNG, for LTTng-UST. */
#ifndef TESTS_BENCH_TRACER_H
#define TESTS_BENCH_TRACER_H

#ifdef WITH_LTTNG

#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "tests/bench/lttng_provider.h"

#define EMIT(...) lttng_ust_tracepoint(bench, __VA_ARGS__)
#define tracer_start() ((void)0)

#else

#include <ringside.h>

RINGSIDE_PROVIDER(bench, "Bench");
RINGSIDE_EVENT(bench, pair, 1, INFO, 0, (u64, first), (u64, second));
RINGSIDE_EVENT(bench, text, 2, INFO, 0, (str, text));
RINGSIDE_EVENT(bench, statement, 3, INFO, 0, (ptr, handle), (str, sql));
RINGSIDE_EVENT(bench, request, 7, INFO, 0, (u64, id), (str, path), (str, query), (u16, status));
RINGSIDE_EVENT(bench, reply, 8, INFO, 0, (u64, index), (u32, size));

#define EMIT(...) RINGSIDE_EMIT(bench, __VA_ARGS__)
#define tracer_start() ringside_start(NULL)

#endif

#endif
