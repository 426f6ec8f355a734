#include "events.h"

#include <ringside.h>
#include <time.h>

#define KEYWORD_GC 0x1
#define KEYWORD_THREADS 0x10000

RINGSIDE_PROVIDER(node, "Ringside-Node");
RINGSIDE_EVENT(node, gc_start, 1, INFO, KEYWORD_GC, (u64, count), (str, kind), (u64, used_bytes));
RINGSIDE_EVENT(node, gc_end, 2, INFO, KEYWORD_GC, (u64, count), (u64, duration_ns), (str, kind), (u64, used_bytes));
RINGSIDE_EVENT(node, worker_start, 3, INFO, KEYWORD_THREADS, (u32, worker));
RINGSIDE_EVENT(node, worker_end, 4, INFO, KEYWORD_THREADS, (u32, worker));
RINGSIDE_SPAN(node, gc, 5, INFO, KEYWORD_GC, (u64, count), (str, kind));

/* Node gives each isolate a thread of its own. */
static _Thread_local struct {
    uint32_t worker;
    uint64_t pause_count, pause_began;
    struct ringside_span pause_span;
} self;

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static const char *kind_of(enum v8_gc_type type)
{
    return type == V8_GC_MARK_COMPACT ? "major" : "minor";
}

static uint64_t used_bytes(struct v8_isolate *isolate)
{
    struct v8_heap_statistics statistics = {0};
    v8.get_heap_statistics(isolate, &statistics);
    return statistics.used_bytes;
}

static void pause_started(struct v8_isolate *isolate, enum v8_gc_type type, int flags, void *data)
{
    (void)flags, (void)data;
    self.pause_count++;
    self.pause_began = now_ns();
    RINGSIDE_SPAN_BEGIN(&self.pause_span, node, gc, self.pause_count, kind_of(type));
    RINGSIDE_EMIT(node, gc_start, self.pause_count, kind_of(type), used_bytes(isolate));
}

static void pause_finished(struct v8_isolate *isolate, enum v8_gc_type type, int flags, void *data)
{
    (void)flags, (void)data;
    RINGSIDE_EMIT(node, gc_end, self.pause_count, now_ns() - self.pause_began, kind_of(type), used_bytes(isolate));
    RINGSIDE_SPAN_END(&self.pause_span);
}

void events_watch(struct v8_isolate *isolate, uint32_t worker)
{
    int pauses = V8_GC_SCAVENGE | V8_GC_MINOR_MARK | V8_GC_MARK_COMPACT;
    v8.add_gc_prologue(isolate, pause_started, NULL, pauses);
    v8.add_gc_epilogue(isolate, pause_finished, NULL, pauses);
    self.worker = worker;
    if (worker)
        RINGSIDE_EMIT(node, worker_start, worker);
}

void events_unwatch(struct v8_isolate *isolate)
{
    v8.remove_gc_prologue(isolate, pause_started, NULL);
    v8.remove_gc_epilogue(isolate, pause_finished, NULL);
    RINGSIDE_EMIT(node, worker_end, self.worker);
}
