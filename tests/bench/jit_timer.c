/*
 * The example JIT's plug-in, built with -Dcompiler_compile=timed_compile, so that it times the compiler alone. With
 * BENCH_PARITY set to 0 or 1, every second run of compilations goes through the runtime's recorder.
 */
#undef compiler_compile

#include <stdio.h>
#include <stdlib.h>

#include "replay/record.h"
#include "support.h"

#define RUN_LENGTH 100

static uint64_t totals[2], calls;

struct compiler_output timed_compile(const struct compiler_input *input, const struct compiler_host *host);

struct compiler_output timed_compile(const struct compiler_input *input, const struct compiler_host *host)
{
    static const char *parity;
    parity = calls == 0 ? getenv("BENCH_PARITY") : parity;
    bool records = calls++ / RUN_LENGTH % 2 == (parity ? (unsigned)(*parity - '0') : 2);
    uint64_t began = nanoseconds(CLOCK_MONOTONIC);
    struct compiler_output output = records ? compile_on_record("method", input, host) : compiler_compile(input, host);
    totals[records] += nanoseconds(CLOCK_MONOTONIC) - began;
    return output;
}

__attribute__((destructor)) static void report(void)
{
    fprintf(stderr, "\n[%llu,%llu]\n", (unsigned long long)totals[0], (unsigned long long)totals[1]);
}
