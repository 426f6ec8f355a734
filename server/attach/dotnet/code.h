/*
 * A .NET process's code, from the runtime's method events, its rundowns, and the stubs in its perf map. These arrive
 * late, out of order and sometimes twice, so they wait in a queue and are applied by time. Needs the state lock.
 */
#ifndef SERVER_ATTACH_DOTNET_CODE_H
#define SERVER_ATTACH_DOTNET_CODE_H

#include "server/attach/dotnet/nettrace.h"
#include "server/attach/perf_map_parser.h"
#include "server/processes/process.h"

/* Methods, modules, and precompiled methods coming into use. */
#define DOTNET_CODE_KEYWORDS (0x10 | 0x8 | UINT64_C(0x2000000000))

struct dotnet_code {
    struct process *process;
    bool knows_the_past;    /* it has seen a rundown, or the runtime's start */
    bool has_holes;         /* changes were lost, which only a rundown heals */
    bool lacks_precompiled; /* only a rundown gives the size of such a method */
    bool listing;           /* a rundown is arriving; its modules come last */

    ARRAY_OF(struct code_news *) queue;
    size_t applied; /* of the queue */
    size_t queued_bytes;
    bool sorted;
    struct span_tree modules;
    ARRAY_OF(uint64_t) listed; /* the starts of the compiled methods in the last rundown */
};

void dotnet_code_init(struct dotnet_code *code, struct process *process);
void dotnet_code_clear(struct dotnet_code *code);

/* `time` is the event's, on the server's CLOCK_MONOTONIC. */
void dotnet_code_take_event(struct dotnet_code *code, const struct nettrace_event *event, int64_t time);
void dotnet_code_take_line(struct dotnet_code *code, const struct perf_map_line *line, bool was_there);

/* Applies a bounded part of the news up to `time`. True if that was all of it. */
bool dotnet_code_apply(struct dotnet_code *code, int64_t time);

/* After a rundown that began at `time` has been applied: unloads the older methods that it did not list. */
void dotnet_code_sweep(struct dotnet_code *code, int64_t time);

static inline bool dotnet_code_has_news(const struct dotnet_code *code)
{
    return code->queue.count > 0;
}

#endif
