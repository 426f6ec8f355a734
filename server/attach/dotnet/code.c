#include "server/attach/dotnet/code.h"

#include <stdio.h>

#include "server/attach/dotnet/layout.h"
#include "server/attach/ranges.h"
#include "server/base/clock.h"
#include "server/base/limits.h"

#define RUNDOWN_PROVIDER RUNTIME_PROVIDER "Rundown"
#define NEWS_PER_TURN 4096

/* A stub runs as soon as it is made, which on a busy machine is this long before its line is read. */
#define PERF_MAP_LAG (50 * MILLISECOND)

enum event_id {
    METHOD_LOAD = 143,
    METHOD_UNLOAD = 144,
    MODULE_LOAD = 152,
    PRECOMPILED_ENTRY = 159,
    /* Of the rundown provider. */
    RUNDOWN_METHOD = 144,
    RUNDOWN_COMPLETE = 146,
    RUNDOWN_BEGIN = 148,
    RUNDOWN_MODULE = 154,
};

#define METHOD_COMPILED 0x8
#define METHOD_HELPER 0x10
#define METHOD_TIER(flags) ((flags) >> 7 & 7)

/* As the runtime's perf map has them. */
static const char *const tier_names[] = {
    NULL,
    "MinOptJitted",
    "Optimized",
    "QuickJitted",
    "OptimizedTier1",
    "OptimizedTier1OSR",
    "InstrumentedTier",
    "InstrumentedTierOptimized",
};

struct code_news {
    struct outside_range range; /* with no description */
    bool unloads;
    uint64_t method_id;
    uint64_t module_id;
    const char *tier;
    char name[];
};

struct module {
    struct span key;
    char name[RINGSIDE_MAX_NAME + 1];
};

void dotnet_code_init(struct dotnet_code *code, struct process *process)
{
    *code = (struct dotnet_code){.process = process};
    ranges_add_heap(process, HEAP_JIT, true);
    ranges_add_heap(process, HEAP_PRECOMPILED, false);
    ranges_add_heap(process, HEAP_STUBS, false);
}

void dotnet_code_clear(struct dotnet_code *code)
{
    for (size_t i = code->applied; i < code->queue.count; i++)
        free(code->queue.items[i]);
    free(code->queue.items);
    free(code->listed.items);
    span_tree_clear(&code->modules, free);
}

/* ---- Taking news ---- */

static void enqueue(struct dotnet_code *code, const struct code_news *model, const char *name)
{
    size_t size = sizeof *model + strlen(name) + 1;
    const struct span *span = &model->range.span;
    if (span->size == 0 || span_end(span) < span->start)
        return;
    if (code->queued_bytes + size > LIMIT_DOTNET_QUEUE_BYTES) {
        code_map_overflow(&code->process->code);
        return;
    }
    struct code_news *news = allocate(size);
    *news = *model;
    memcpy(news->name, name, strlen(name) + 1);
    ARRAY_APPEND(&code->queue, news);
    code->queued_bytes += size;
    code->sorted = false;
}

/* "Type::Method(parameters)". A signature is the result's type, two spaces, and the parameters. */
static void read_method_name(struct byte_reader *payload, char name[RINGSIDE_MAX_CODE_NAME + 1])
{
    const size_t room = RINGSIDE_MAX_CODE_NAME + 1;
    size_t length = nettrace_read_text(payload, name, room / 2);
    if (length > 0)
        length = (size_t)(stpcpy(name + length, "::") - name);
    length += nettrace_read_text(payload, name + length, room - length);
    char signature[RINGSIDE_MAX_CODE_NAME + 1];
    nettrace_read_text(payload, signature, sizeof signature);
    const char *parameters = strstr(signature, "  (");
    if (parameters && length + strlen(parameters + 2) < room)
        stpcpy(name + length, parameters + 2);
}

static void take_method(struct dotnet_code *code, const struct nettrace_event *event, int64_t time, bool listed)
{
    struct byte_reader payload = event->payload;
    struct code_news news = {.range = {.tid = event->tid, .time = time}};
    news.unloads = !listed && event->type->id == METHOD_UNLOAD;
    news.method_id = read_number(&payload, 8);
    news.module_id = read_number(&payload, 8);
    news.range.span.start = read_number(&payload, 8);
    news.range.span.size = read_number(&payload, 4);
    uint64_t flags = read_number(&payload, 8) >> 32; /* after a token */
    char name[RINGSIDE_MAX_CODE_NAME + 1];
    read_method_name(&payload, name);
    if (payload.failed) {
        process_warn(code->process, "a .NET method event cannot be read");
        code_map_overflow(&code->process->code);
        return;
    }
    news.range.kind = flags & METHOD_HELPER ? RINGSIDE_CODE_HELPER : RINGSIDE_CODE_METHOD;
    news.range.heap = flags & METHOD_HELPER ? HEAP_STUBS : flags & METHOD_COMPILED ? HEAP_JIT : HEAP_PRECOMPILED;
    news.range.was_there = listed && (!code->knows_the_past || news.range.heap == HEAP_PRECOMPILED);
    news.tier = news.range.heap == HEAP_JIT           ? tier_names[METHOD_TIER(flags)]
                : news.range.heap == HEAP_PRECOMPILED ? "PreJIT"
                                                      : NULL;
    if (listed && news.range.heap == HEAP_JIT && code->listed.count < LIMIT_DOTNET_QUEUE_BYTES / sizeof news)
        ARRAY_APPEND(&code->listed, news.range.span.start);
    enqueue(code, &news, name);
}

static void take_module(struct dotnet_code *code, struct byte_reader payload)
{
    uint64_t id = read_number(&payload, 8);
    read_bytes(&payload, 16); /* its assembly, and flags */
    char path[RINGSIDE_MAX_CODE_NAME + 1];
    nettrace_read_text(&payload, path, sizeof path);
    struct module *module = span_tree_starting_at(&code->modules, id);
    if (payload.failed || (!module && code->modules.count >= LIMIT_DOTNET_MODULES))
        return;
    if (!module) {
        module = allocate_zeroed(sizeof *module);
        module->key.start = id;
        while (!span_tree_reserve(&code->modules))
            allocate_draw_on_reserve();
        span_tree_insert(&code->modules, &module->key);
    }
    const char *slash = strrchr(path, '/');
    snprintf(module->name, sizeof module->name, "%.255s", slash ? slash + 1 : path);
}

void dotnet_code_take_event(struct dotnet_code *code, const struct nettrace_event *event, int64_t time)
{
    uint32_t id = event->type->id;
    if (strcmp(event->type->provider, RUNTIME_PROVIDER) == 0) {
        if (id == METHOD_LOAD || id == METHOD_UNLOAD)
            take_method(code, event, time, false);
        else if (id == MODULE_LOAD)
            take_module(code, event->payload);
        code->lacks_precompiled |= id == PRECOMPILED_ENTRY;
    } else if (strcmp(event->type->provider, RUNDOWN_PROVIDER) == 0) {
        if (id == RUNDOWN_METHOD)
            take_method(code, event, time, true);
        else if (id == RUNDOWN_MODULE)
            take_module(code, event->payload);
        else if (id == RUNDOWN_BEGIN || id == RUNDOWN_COMPLETE)
            code->listing = id == RUNDOWN_BEGIN;
        if (id == RUNDOWN_BEGIN)
            code->listed.count = 0;
    }
}

/* The lines of methods say less than their events do. */
void dotnet_code_take_line(struct dotnet_code *code, const struct perf_map_line *line, bool was_there)
{
    if (strncmp(line->name, "stub ", 5) != 0 && strncmp(line->name, "stub<", 5) != 0)
        return;
    struct outside_range range = {
        .heap = HEAP_STUBS,
        .kind = strstr(line->name, " ReportStubBlock<") ? RINGSIDE_CODE_BLOCK : RINGSIDE_CODE_HELPER,
        .span = {line->start, line->size},
        .tid = code->process->pid,
        .time = time_now(CLOCK_MONOTONIC) - PERF_MAP_LAG,
        .was_there = was_there,
    };
    enqueue(code, &(struct code_news){.range = range}, line->name);
}

/* ---- Applying it ---- */

static void apply_news(struct dotnet_code *code, struct code_news *news)
{
    struct outside_range *range = &news->range;
    const struct code_range *old = span_tree_last_overlapping(&code->process->code.levels[false], range->span);
    bool known = old && old->span.start == range->span.start &&
                 code_method_id(code_range_description(old)) == news->method_id &&
                 strcmp(code_range_name(old), news->name) == 0;
    if (news->unloads && known)
        ranges_unload(code->process, old, range->tid, range->time);
    /* Several precompiled methods may share one body, which keeps its first name. */
    if (news->unloads || (known && old->span.size == range->span.size) ||
        (old && range->heap == HEAP_PRECOMPILED && ranges_heap_is(old, HEAP_PRECOMPILED)))
        return;
    if (old && old->kind == RINGSIDE_CODE_BLOCK && range->kind == RINGSIDE_CODE_HELPER &&
        old->span.start <= range->span.start && span_end(&range->span) <= span_end(&old->span))
        range->kind = RINGSIDE_CODE_STUB;
    /* These always lie in a block. Elsewhere the address is that of a passing, writable view of their page. */
    if (range->kind == RINGSIDE_CODE_HELPER && strstr(news->name, "<DynamicHelper>"))
        return;

    const struct module *module = span_tree_starting_at(&code->modules, news->module_id);
    struct ringside_code_options options = {
        .tier = news->tier, .module = module ? module->name : NULL, .method_id = news->method_id};
    AUTO_FREE struct code_description *description = ranges_describe(news->name, &options);
    range->description = description;
    ranges_load(code->process, range);
}

static int by_time(const void *left, const void *right)
{
    const struct code_news *a = *(const struct code_news *const *)left, *b = *(const struct code_news *const *)right;
    return (a->range.time > b->range.time) - (a->range.time < b->range.time);
}

bool dotnet_code_apply(struct dotnet_code *code, int64_t time)
{
    struct code_news **queue = code->queue.items;
    if (!dotnet_code_has_news(code))
        return true;
    if (!code->sorted)
        qsort(queue + code->applied, code->queue.count - code->applied, sizeof(struct code_news *), by_time);
    code->sorted = true;
    for (size_t turn = 0; code->applied < code->queue.count && queue[code->applied]->range.time <= time; turn++) {
        if (turn == NEWS_PER_TURN)
            return false;
        struct code_news *news = queue[code->applied++];
        apply_news(code, news);
        code->queued_bytes -= sizeof *news + strlen(news->name) + 1;
        free(news);
    }
    code->queue.count -= code->applied;
    memmove(queue, queue + code->applied, code->queue.count * sizeof(struct code_news *));
    code->applied = 0;
    return true;
}

static int by_address(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

void dotnet_code_sweep(struct dotnet_code *code, int64_t time)
{
    if (code->listed.count == 0)
        return;
    qsort(code->listed.items, code->listed.count, sizeof(uint64_t), by_address);
    const struct span_tree *ranges = &code->process->code.levels[false];
    for (const struct code_range *range = span_tree_at_or_after(ranges, 0), *next; range; range = next) {
        next = span_tree_after(ranges, range->span.start);
        if (ranges_heap_is(range, HEAP_JIT) && range->loaded < time + clock_wall_offset() &&
            !bsearch(&range->span.start, code->listed.items, code->listed.count, sizeof(uint64_t), by_address))
            ranges_unload(code->process, range, code->process->pid, time);
    }
}
