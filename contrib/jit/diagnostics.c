/* Code and events, in the order in which a runtime meets them. The manual's runtimes.md walks through this file. */
#include <ringside.h>

#include "diagnostics.h"
#include "support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const tier_names[TIER_COUNT] = {[TIER_BASELINE] = "baseline", [TIER_OPTIMIZED] = "optimized"};

/* A program runs on whatever becomes of its diagnostics. But a refused range means a bug here, so say so. */
static void check(int result, const char *subject)
{
    if (result < 0)
        fprintf(stderr, "example-jit: warning: Ringside refused %s: %s\n", subject, strerror(-result));
}

/* ---- 1. Start. It succeeds with no server; one that comes later is told of all the code. ---- */

void diagnostics_start(void)
{
    struct ringside_options options = {.size = sizeof options, .runtime = "example-jit"};
    check(ringside_start(&options), "to start");
}

/* ---- 2. Declare each code heap, and keep its end current. ---- */

void diagnostics_heap_created(struct code_heap *heap)
{
    if (heap->has_holes) {
        /* No one address says how much of it is in use, so declare no bounds. */
        heap->ringside = ringside_code_heap_create(heap->name, NULL, 0);
    } else {
        heap->ringside = ringside_code_heap_create(heap->name, heap->base, CODE_HEAP_BYTES);
        diagnostics_heap_grew(heap);
    }
}

/* The end bounds a last range of size 0, and lets the server count the used bytes that have no name. */
void diagnostics_heap_grew(const struct code_heap *heap)
{
    if (!heap->has_holes)
        check(ringside_code_heap_set_end(heap->ringside, heap->end), heap->name);
}

/* ---- 3. Name the code that belongs to no method. ---- */

void diagnostics_helper_copied(const struct code_heap *heap, const void *start, size_t size, const char *name)
{
    check(ringside_code_add(heap->ringside, RINGSIDE_CODE_HELPER, start, size, name), name);
}

/* Size 0 is for a block that is still growing: it reaches to the next block, or to the heap's end. */
void diagnostics_block_opened(const struct code_heap *heap, const void *start, size_t size, const char *name)
{
    check(ringside_code_add(heap->ringside, RINGSIDE_CODE_BLOCK, start, size, name), name);
}

void diagnostics_stub_written(const struct code_heap *heap, const void *start, size_t size, const char *name)
{
    check(ringside_code_add(heap->ringside, RINGSIDE_CODE_STUB, start, size, name), name);
}

/* ---- 4. Name each method, and take the name back when its code is freed. ---- */

void diagnostics_method_loaded(const struct method *method, enum tier tier, const struct compiler_output *output)
{
    struct ringside_code_line *lines = allocate(output->line_count, sizeof *lines);
    for (size_t index = 0; index < output->line_count; index++) {
        const struct line_row *row = &output->lines[index];
        const char *inlined = row->inlined == NO_FUNCTION ? NULL : program.functions[row->inlined].name;
        lines[index] = (struct ringside_code_line){
            .offset = row->offset, .line = row->line, .file = program.file, .function = inlined};
    }

    struct ringside_code_options options = {
        .size = sizeof options,
        .tier = tier_names[tier],
        .module = program.file,
        .method_id = method->id, /* the same in both tiers */
        .lines = lines,
        .line_count = output->line_count,
    };
    const struct method_code *code = &method->code[tier];
    check(ringside_code_add_with(code->heap->ringside, RINGSIDE_CODE_METHOD, code->start, code->size, method->name,
                                 &options),
          method->name);
    free(lines); /* Ringside has its own copy */
}

/* The server remembers the range's lifetime, so an earlier sample still resolves after the address is reused. */
void diagnostics_method_unloading(const struct method *method, enum tier tier)
{
    const struct method_code *code = &method->code[tier];
    check(ringside_code_remove(code->heap->ringside, RINGSIDE_CODE_METHOD, code->start), method->name);
}

/* ---- 5. Say what the runtime is doing. While nobody listens, an event costs a load and a branch. ---- */

#define KEYWORD_COMPILER 0x1
#define KEYWORD_COLLECTOR 0x2

RINGSIDE_PROVIDER(jit, "Example-JIT");
RINGSIDE_EVENT(jit, compilation, 1, INFO, KEYWORD_COMPILER, (u64, method_id), (str, name), (str, tier), (ptr, start),
               (u64, size), (u64, duration_ns));
RINGSIDE_EVENT(jit, tier_up, 2, INFO, KEYWORD_COMPILER, (u64, method_id), (str, name), (u64, count));
RINGSIDE_EVENT(jit, collection, 3, INFO, KEYWORD_COLLECTOR, (bool, full), (u32, live_objects), (u32, freed_objects),
               (u64, duration_ns));
RINGSIDE_SPAN(jit, compile, 4, INFO, KEYWORD_COMPILER, (u64, method_id), (str, name), (str, tier));
RINGSIDE_SPAN(jit, gc, 5, INFO, KEYWORD_COLLECTOR, (bool, full));

/* There is one thread, and neither kind of work nests in itself. */
static struct ringside_span compiling, collecting;

void diagnostics_compiling(const struct method *method, enum tier tier)
{
    RINGSIDE_SPAN_BEGIN(&compiling, jit, compile, method->id, method->name, tier_names[tier]);
}

void diagnostics_compiled(const struct method *method, enum tier tier, uint64_t duration)
{
    const struct method_code *code = &method->code[tier];
    RINGSIDE_EMIT(jit, compilation, method->id, method->name, tier_names[tier], code->start, code->size, duration);
    RINGSIDE_SPAN_END(&compiling);
}

void diagnostics_tier_up(const struct method *method, uint64_t count)
{
    RINGSIDE_EMIT(jit, tier_up, method->id, method->name, count);
}

void diagnostics_collecting(bool is_full)
{
    RINGSIDE_SPAN_BEGIN(&collecting, jit, gc, is_full);
}

void diagnostics_collected(bool is_full, uint32_t live, uint32_t freed, uint64_t duration)
{
    RINGSIDE_EMIT(jit, collection, is_full, live, freed, duration);
    RINGSIDE_SPAN_END(&collecting);
}
