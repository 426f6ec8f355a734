#include "server/replay/compare.h"

#include "server/collections/block.h"

void result_mask_code(const struct result *result, struct buffer *code)
{
    size_t start = code->length, size = result->code.size;
    buffer_append(code, result->code.bytes, size);
    for (size_t i = 0; i < result_relocation_count(result); i++) {
        struct ringside_relocation relocation = result_relocation(result, i);
        if (relocation.offset < size)
            memset(code->bytes + start + relocation.offset, 0, MIN(relocation.width, size - relocation.offset));
    }
}

static const char *separator(const struct buffer *words)
{
    return words->length > 0 ? "; " : "";
}

/* Returns whether it is the same. */
static bool compare_code(const struct result *base, const struct result *result, struct buffer *words)
{
    if (base->code.size != result->code.size) {
        buffer_printf(words, "code of %zu bytes became %zu", base->code.size, result->code.size);
        return false;
    }
    AUTO_BUFFER before = {0};
    AUTO_BUFFER after = {0};
    result_mask_code(base, &before);
    result_mask_code(result, &after);
    size_t offset = 0;
    while (offset < before.length && before.bytes[offset] == after.bytes[offset])
        offset++;
    if (offset < before.length)
        buffer_printf(words, "code differs from offset 0x%zx", offset);
    return offset == before.length;
}

/* Outputs may share a name, so each is paired with at most one of the other side's. */
struct pairing {
    const struct result *result;
    bool *is_taken;
    size_t first_left;
};

static const struct ringside_compilation_output *take_output(struct pairing *pairing, const char *name)
{
    const struct result *result = pairing->result;
    while (pairing->is_taken[pairing->first_left])
        pairing->first_left++;
    for (size_t i = pairing->first_left; i < result->outputs.count; i++) {
        if (!pairing->is_taken[i] && strcmp(result->outputs.items[i].name, name) == 0) {
            pairing->is_taken[i] = true;
            return &result->outputs.items[i];
        }
    }
    return NULL;
}

static void compare_outputs(const struct result *base, const struct result *result, struct buffer *words)
{
    AUTO_FREE bool *is_taken = allocate_zeroed((result->outputs.count + 1) * sizeof *is_taken);
    struct pairing pairing = {result, is_taken, 0};
    for (size_t i = 0; i < base->outputs.count; i++) {
        const struct ringside_compilation_output *before = &base->outputs.items[i];
        const struct ringside_compilation_output *after = take_output(&pairing, before->name);
        if (!after || !slices_equal((struct slice){before->bytes, before->byte_count},
                                    (struct slice){after->bytes, after->byte_count}))
            buffer_printf(words, "%sthe output \"%s\" %s", separator(words), before->name,
                          after ? "differs" : "is gone");
    }
    for (size_t i = 0; i < result->outputs.count; i++)
        if (!is_taken[i])
            buffer_printf(words, "%sthe output \"%s\" is new", separator(words), result->outputs.items[i].name);
}

void results_compare(const struct result *base, const struct result *result, struct buffer *words)
{
    /* Where the code has moved, so has all that points into it, and saying so would add nothing. */
    if (compare_code(base, result, words)) {
        if (!slices_equal(base->relocations, result->relocations))
            buffer_append_text(words, "relocations differ");
        compare_outputs(base, result, words);
    }
    size_t before = result_pgo_entry_count(base), after = result_pgo_entry_count(result);
    if (before != after)
        buffer_printf(words, "%sa PGO schema of %zu entries became %zu", separator(words), before, after);
    else if (!slices_equal(base->pgo_schema, result->pgo_schema))
        buffer_printf(words, "%sthe PGO schema differs", separator(words));
}
