/* What the example JIT tells Ringside of its code and its doings. runtime/profile.h has the counters. */
#ifndef JIT_DIAGNOSTICS_H
#define JIT_DIAGNOSTICS_H

#include "code/heap.h"
#include "runtime/method.h"

void diagnostics_start(void);

/* ---- Code heaps ---- */
void diagnostics_heap_created(struct code_heap *heap);
void diagnostics_heap_grew(const struct code_heap *heap);

/* ---- Code, once its bytes are final and before it first runs ---- */
void diagnostics_helper_copied(const struct code_heap *heap, const void *start, size_t size, const char *name);
void diagnostics_block_opened(const struct code_heap *heap, const void *start, size_t size, const char *name);
void diagnostics_stub_written(const struct code_heap *heap, const void *start, size_t size, const char *name);
void diagnostics_method_loaded(const struct method *method, enum tier tier, const struct compiler_output *output);

/* Before its bytes are overwritten. */
void diagnostics_method_unloading(const struct method *method, enum tier tier);

/* ---- Events and spans ---- */
void diagnostics_compiling(const struct method *method, enum tier tier);
void diagnostics_compiled(const struct method *method, enum tier tier, uint64_t duration);
void diagnostics_tier_up(const struct method *method, uint64_t count);
void diagnostics_collecting(bool is_full);
void diagnostics_collected(bool is_full, uint32_t live, uint32_t freed, uint64_t duration);

#endif
