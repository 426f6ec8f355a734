/* Builds a compiled method's line table, with its inlined calls, from what HotSpot passes to CompiledMethodLoad. */
#ifndef JVM_LINES_H
#define JVM_LINES_H

#include "methods.h"

struct line_table {
    struct ringside_code_line *rows; /* the caller frees them; their strings belong to the method set */
    size_t count;
};

/* Empty if `compile_info` has no positions, or memory ran out. */
struct line_table line_table_build(struct method_set *methods, const void *compile_info, const char *start,
                                   size_t size);

/* Keeps of each chain only the compiled method's own line, for a table that is too large. */
void line_table_drop_inlined(struct line_table *table);

#endif
