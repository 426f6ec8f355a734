#include "lines.h"

#include <jvmticmlr.h>
#include <stdlib.h>

static const jvmtiCompiledMethodLoadInlineRecord *find_positions(const jvmtiCompiledMethodLoadRecordHeader *record)
{
    while (record && record->kind != JVMTI_CMLR_INLINE_INFO)
        record = record->next;
    return (const jvmtiCompiledMethodLoadInlineRecord *)record;
}

static bool same_place(const struct ringside_code_line *left, const struct ringside_code_line *right, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (left[i].line != right[i].line || left[i].file != right[i].file || left[i].function != right[i].function)
            return false;
    }
    return true;
}

static void write_chain(struct ringside_code_line *rows, struct method_set *methods, const PCStackInfo *stack,
                        uint32_t offset)
{
    for (jint i = 0; i < stack->numstackframes; i++) {
        const struct method *method = method_set_get(methods, stack->methods[i]);
        rows[i] = (struct ringside_code_line){.offset = offset};
        if (method) {
            rows[i].line = method_line_at(method, stack->bcis[i]);
            rows[i].file = method->file;
        }
        if (i < stack->numstackframes - 1)
            rows[i].function = method ? method->name : "unknown method";
    }
}

struct line_table line_table_build(struct method_set *methods, const void *compile_info, const char *start, size_t size)
{
    struct line_table table = {0};
    const jvmtiCompiledMethodLoadInlineRecord *positions = find_positions(compile_info);
    if (!positions || positions->numpcs <= 0)
        return table;
    size_t most = 1;
    for (jint i = 0; i < positions->numpcs; i++)
        most += (size_t)positions->pcinfo[i].numstackframes;
    table.rows = calloc(most, sizeof *table.rows);
    if (!table.rows)
        return table;

    /* HotSpot records a position at the end of the instructions that it describes; a row stands at their start. */
    const char *covered = start;
    size_t last_depth = 0;
    for (jint i = 0; i < positions->numpcs; i++) {
        const PCStackInfo *stack = &positions->pcinfo[i];
        const char *end = stack->pc;
        size_t depth = (size_t)stack->numstackframes;
        if (end <= covered || end > start + size || depth == 0)
            continue;
        struct ringside_code_line *chain = table.rows + table.count;
        write_chain(chain, methods, stack, (uint32_t)(covered - start));
        if (depth != last_depth || !same_place(chain - depth, chain, depth))
            table.count += depth;
        last_depth = depth;
        covered = end;
    }
    if (table.count && covered < start + size) {
        const char *file = table.rows[table.count - 1].file;
        table.rows[table.count++] = (struct ringside_code_line){.offset = (uint32_t)(covered - start), .file = file};
    }
    return table;
}

void line_table_drop_inlined(struct line_table *table)
{
    size_t kept = 0;
    for (size_t i = 0; i < table->count; i++) {
        if (!table->rows[i].function && !(kept && same_place(&table->rows[kept - 1], &table->rows[i], 1)))
            table->rows[kept++] = table->rows[i];
    }
    table->count = kept;
}
