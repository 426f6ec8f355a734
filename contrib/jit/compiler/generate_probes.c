/* Machine code for the baseline's counters. It meets the schema's entries in their order, and every slot is in the
 * frame. */
#include "compiler/generator.h"

static bool next_probe_is(const struct generator *generator, enum ringside_pgo_kind kind, uint32_t site)
{
    const struct plan *plan = generator->plan;
    return generator->probe < plan->schema_count && plan->schema[generator->probe].kind == (uint32_t)kind &&
           plan->schema[generator->probe].site == (int32_t)site;
}

/* There is one thread, so a plain add is exact. */
static void count(struct generator *generator)
{
    emit_load_relocated(generator->assembler, RAX, RELOCATION_COUNTER, generator->probe++);
    emit_arithmetic(generator->assembler, X86_ADD, in_memory(RAX, 0), immediate(1));
}

void generate_block_probe(struct generator *generator, uint32_t site)
{
    if (next_probe_is(generator, RINGSIDE_PGO_BLOCK_COUNT_64, site))
        count(generator);
}

void generate_class_probe(struct generator *generator, uint32_t site)
{
    struct assembler *assembler = generator->assembler;
    if (!next_probe_is(generator, RINGSIDE_PGO_HANDLE_COUNT_64, site))
        return;
    emit_load_relocated(assembler, RDI, RELOCATION_COUNTER, generator->probe++);
    emit_load_relocated(assembler, RSI, RELOCATION_COUNTER, generator->probe++);
    emit_move(assembler, in_register(RDX), generator_operand(generator, 0));
    emit_call(assembler, RELOCATION_ROUTINE, ROUTINE_SAMPLE_CLASS);
}

void generate_counted_jump(struct generator *generator, enum condition condition, uint32_t site, uint32_t target)
{
    struct assembler *assembler = generator->assembler;
    if (!next_probe_is(generator, RINGSIDE_PGO_EDGE_COUNT_64, site)) {
        emit_jump(assembler, condition, target);
        return;
    }
    uint32_t not_taken = assembler_new_label(assembler);
    emit_jump(assembler, opposite(condition), not_taken);
    count(generator);
    emit_jump(assembler, ALWAYS, target);
    assembler_bind(assembler, not_taken);
}
