/* What the baseline counts. A site is the index of an instruction, and the entries stand in the order of the code. */
#include "compiler/compiler.h"

#include "support.h"

#include <stdlib.h>

struct schema {
    struct ringside_pgo_entry *entries;
    size_t count;
};

static void add(struct schema *schema, enum ringside_pgo_kind kind, uint32_t site, uint32_t count, uint32_t other)
{
    schema->entries = grow(schema->entries, schema->count, sizeof *schema->entries);
    schema->entries[schema->count++] = (struct ringside_pgo_entry){kind, (int32_t)site, count, other, 0};
}

static bool *find_blocks(const struct body *body)
{
    bool *begins_block = allocate(body->count + 1, sizeof(bool));
    begins_block[0] = true;
    for (uint32_t index = 0; index < body->count; index++) {
        const struct instruction *instruction = &body->instructions[index];
        if (opcode_has_target(instruction->opcode))
            begins_block[instruction->immediate] = true;
        if (opcode_branches(instruction->opcode))
            begins_block[index + 1] = true;
    }
    return begins_block;
}

size_t compiler_schema(const struct body *body, const struct compiler_options *options,
                       struct ringside_pgo_entry **entries)
{
    struct schema schema = {0};
    bool *begins_block = find_blocks(body);
    for (uint32_t site = 0; site < body->count && !options->is_off[OPTION_INSTRUMENT]; site++) {
        const struct instruction *instruction = &body->instructions[site];
        if (begins_block[site])
            add(&schema, RINGSIDE_PGO_BLOCK_COUNT_64, site, 1, 0);
        if ((instruction->opcode == OP_SEND && !options->is_off[OPTION_INLINING]) ||
            (instruction->opcode == OP_IS && !options->is_off[OPTION_PROFILE_CASTS])) {
            add(&schema, RINGSIDE_PGO_HANDLE_COUNT_64, site, 1, RINGSIDE_PGO_FLAG_CLASS);
            add(&schema, RINGSIDE_PGO_TYPE_TABLE, site, RINGSIDE_PGO_TABLE_SLOTS, RINGSIDE_PGO_FLAG_CLASS);
        }
        if (opcode_branches(instruction->opcode))
            add(&schema, RINGSIDE_PGO_EDGE_COUNT_64, site, 1, (uint32_t)instruction->immediate);
    }
    free(begins_block);
    *entries = schema.entries;
    return schema.count;
}
