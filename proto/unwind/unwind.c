#include "proto/unwind/unwind.h"

#include "proto/atomics.h"

#define LOWEST_CODE 4096
#define MAX_FRAME_BYTES (64 * MIB)
#define MAX_STEPS (2 * STACK_MAX_FRAMES)

enum step {
    STEP_LOST,
    STEP_ROOT,
    STEP_SURE,
    STEP_UNCHECKED, /* by a frame pointer, which may have been none */
};

/* ---- Rules ---- */

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9E3779B97F4A7C15);
    return hash ^ hash >> 32;
}

#define RULE_WORDS (sizeof(struct unwind_rule) / 8)

static uint64_t check_of(uint64_t key, const uint64_t *words)
{
    for (size_t i = 0; i < RULE_WORDS; i++)
        key += words[i] * (UINT64_C(0xD6E8FEB86659FD93) * (2 * i + 1) ^ i << 33);
    return key;
}

/* Returns whether the address is in a native module. */
static bool find_rule(struct unwinder *unwinder, uint64_t address, struct unwind_rule *rule)
{
    struct unwind_module *module = &unwinder->module;
    if ((address < module->start || address >= module->end) && !unwinder->find_module(unwinder, address, module)) {
        module->end = 0;
        rule->kind = RULE_ABSENT;
        return false;
    }
    uint64_t key = mix(mix(module->key, module->tables.index), address), words[RULE_WORDS];
    struct unwind_cache_entry *entry = &unwinder->cache->entries[key % UNWIND_CACHE_ENTRIES];
    for (size_t i = 0; i < RULE_WORDS; i++)
        words[i] = load_relaxed(&entry->rule[i]);
    if (likely(load_relaxed(&entry->check) == check_of(key, words))) {
        memcpy(rule, words, sizeof words);
        return true;
    }
    /* Not every libc and vDSO has a table for the code that a handler returns to. */
    if (machine_is_signal_return(&unwinder->memory, address + 1))
        *rule = (struct unwind_rule){.kind = RULE_SIGNAL};
    else
        eh_frame_find_rule(&unwinder->memory, &module->tables, address, rule);
    memcpy(words, rule, sizeof words);
    for (size_t i = 0; i < RULE_WORDS; i++)
        store_relaxed(&entry->rule[i], words[i]);
    store_relaxed(&entry->check, check_of(key, words));
    return true;
}

/* ---- Steps ---- */

static inline bool fetch(struct unwinder *unwinder, struct place place, unsigned own, uint64_t frame, uint64_t *value)
{
    const struct registers *registers = &unwinder->registers;
    if (likely(place.kind == PLACE_MEMORY && place.base == BASE_FRAME && place.addend == 0))
        return memory_read_stack(&unwinder->memory, frame + (uint64_t)(int64_t)place.offset, value);
    unsigned base = place.kind == PLACE_SAME ? own : place.base;
    if (place.kind == PLACE_NOWHERE || place.kind == PLACE_TOO_HARD ||
        (base != BASE_FRAME && !registers_have(registers, base)))
        return false;
    *value = (base == BASE_FRAME ? frame : registers->values[base]) + (uint64_t)(int64_t)place.offset;
    if (place.kind == PLACE_MEMORY && !memory_read_stack(&unwinder->memory, *value, value))
        return false;
    *value += (uint64_t)(int64_t)place.addend;
    return true;
}

/* A stack only grows one way, so no walk goes round in circles. Only a leaf may have taken none of it. */
static bool go_to(struct unwinder *unwinder, const struct caller *caller, bool has_fp)
{
    struct registers *registers = &unwinder->registers;
    uint64_t pc = caller->pc & MACHINE_ADDRESS_MASK, climb = caller->sp - registers->values[REGISTER_SP];
    if (pc < LOWEST_CODE || (int64_t)pc < 0 || climb > MAX_FRAME_BYTES || (climb == 0 && !unwinder->was_interrupted))
        return false;
    registers->known = 0;
    registers_set(registers, REGISTER_PC, pc);
    registers_set(registers, REGISTER_SP, caller->sp);
    if (has_fp)
        registers_set(registers, REGISTER_FP, caller->fp);
    unwinder->was_interrupted = unwinder->sp_is_vague = false;
    return true;
}

static bool find_frame(struct unwinder *unwinder, const struct unwind_rule *rule, uint64_t address, uint64_t *frame)
{
    struct registers *registers = &unwinder->registers;
    if (unlikely(rule->frame.base == REGISTER_FP && !registers_have(registers, REGISTER_FP))) {
        uint64_t fp = machine_find_frame_pointer(&unwinder->memory, address - rule->function_offset, rule->saved_bytes,
                                                 registers->values[REGISTER_SP]);
        if (fp)
            registers_set(registers, REGISTER_FP, fp);
    }
    if (unlikely(unwinder->sp_is_vague) && rule->frame.base == REGISTER_SP) {
        /* The frame pointer points to where the caller's is saved. */
        *frame = registers->values[REGISTER_FP] - (uint64_t)(int64_t)rule->fp.offset;
        return rule->fp.kind == PLACE_MEMORY && rule->fp.base == BASE_FRAME;
    }
    return rule->frame.base != BASE_FRAME && fetch(unwinder, rule->frame, REGISTER_COUNT, 0, frame);
}

static enum step step_by_rule(struct unwinder *unwinder, const struct unwind_rule *rule, uint64_t address)
{
    struct caller caller = {0};
    uint64_t base = 0;
    if (rule->pc.kind == PLACE_NOWHERE)
        return STEP_ROOT;
    if (!find_frame(unwinder, rule, address, &caller.sp) ||
        !fetch(unwinder, rule->pc, REGISTER_RETURN, caller.sp, &caller.pc))
        return STEP_LOST;
    bool has_fp = fetch(unwinder, rule->fp, REGISTER_FP, caller.sp, &caller.fp);
    bool has_base = fetch(unwinder, rule->base, REGISTER_BASE, caller.sp, &base);
    /* In an epilogue the tables still point to a register that has been popped, below where a copy begins. */
    if (!has_fp && unwinder->was_interrupted && rule->fp.kind == PLACE_MEMORY && rule->fp.base == BASE_FRAME &&
        caller.sp + (uint64_t)(int64_t)rule->fp.offset < unwinder->registers.values[REGISTER_SP])
        has_fp = fetch(unwinder, (struct place){.kind = PLACE_SAME}, REGISTER_FP, 0, &caller.fp);
    if (!go_to(unwinder, &caller, has_fp))
        return STEP_LOST;
    if (has_base)
        registers_set(&unwinder->registers, REGISTER_BASE, base);
    return STEP_SURE;
}

static enum step step_over_signal(struct unwinder *unwinder)
{
    uint64_t words[REGISTER_COUNT], saved = unwinder->registers.values[REGISTER_SP] + MACHINE_SIGNAL_OFFSET;
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        if (!memory_read_stack(&unwinder->memory, saved + 8 * i, &words[i]))
            return STEP_LOST;
    registers_from_context(&unwinder->registers, words);
    unwinder->was_interrupted = true;
    unwinder->sp_is_vague = false;
    return unwinder->registers.values[REGISTER_PC] >= LOWEST_CODE ? STEP_SURE : STEP_LOST;
}

static enum code_hint hint_at(struct unwinder *unwinder, uint64_t address)
{
    return unwinder->hint ? unwinder->hint(unwinder, address) : CODE_UNKNOWN;
}

static bool lacks_frame(struct unwinder *unwinder, struct caller *caller)
{
    const struct registers *registers = &unwinder->registers;
    enum verdict verdict = machine_lacks_frame(&unwinder->memory, registers, caller);
    if (verdict != VERDICT_UNREADABLE)
        return verdict == VERDICT_YES;
    if (!machine_caller_at_entry(&unwinder->memory, registers, caller))
        return false;
    /* The frame pointer has just been pushed. */
    if (MACHINE_FRAME_RECORD_IS_ON_TOP && caller->pc == caller->fp) {
        caller->sp += 8;
        return memory_read_stack(&unwinder->memory, caller->sp - 8, &caller->pc);
    }
    return hint_at(unwinder, registers->values[REGISTER_PC]) == CODE_FRAMELESS &&
           (machine_follows_call(&unwinder->memory, caller->pc) == VERDICT_YES ||
            hint_at(unwinder, caller->pc - 1) != CODE_UNKNOWN);
}

static enum step step_by_frame_pointer(struct unwinder *unwinder)
{
    const struct registers *registers = &unwinder->registers;
    struct caller caller;
    if (!registers_have(registers, REGISTER_FP))
        return STEP_LOST;
    if (!unwinder->was_interrupted || !lacks_frame(unwinder, &caller)) {
        uint64_t fp = registers->values[REGISTER_FP];
        caller.sp = fp + 16;
        if (fp % 8 != 0 || fp < registers->values[REGISTER_SP] ||
            !memory_read_stack(&unwinder->memory, fp, &caller.fp) ||
            !memory_read_stack(&unwinder->memory, fp + 8, &caller.pc))
            return STEP_LOST;
    }
    if (!go_to(unwinder, &caller, true))
        return STEP_LOST;
    unwinder->sp_is_vague = !MACHINE_FRAME_RECORD_IS_ON_TOP;
    return STEP_UNCHECKED;
}

/* Adds the frame that the registers describe, and moves them to its caller. */
static enum step take_frame(struct unwinder *unwinder, enum step arrival)
{
    const struct registers *registers = &unwinder->registers;
    uint64_t pc = registers->values[REGISTER_PC], address = pc - !unwinder->was_interrupted;
    struct unwind_rule rule;
    bool is_native = find_rule(unwinder, address, &rule);
    /* An emulator keeps the code that a handler returns to at the start of a page of its own. */
    if (!is_native && pc % LOWEST_CODE == 0 && machine_is_signal_return(&unwinder->memory, pc))
        rule.kind = RULE_SIGNAL;

    struct caller caller = {0};
    if (pc == unwinder->first_pc)
        unwinder->first_pc = 0;
    if (!unwinder->first_pc) {
        size_t frames = unwinder->stack.frames;
        if (unwinder->ask_runtime)
            unwinder->ask_runtime(unwinder, &caller);
        if (unwinder->stack.frames == frames)
            stack_add_address(&unwinder->stack, rule.kind == RULE_SIGNAL ? pc : address);
    }
    if (caller.pc)
        return go_to(unwinder, &caller, true) ? STEP_UNCHECKED : STEP_LOST;
    if (rule.kind == RULE_CALL)
        return step_by_rule(unwinder, &rule, address);
    if (rule.kind == RULE_SIGNAL)
        return step_over_signal(unwinder);
    /* A chain of frame pointers ends in 0. */
    if (is_native && arrival == STEP_UNCHECKED && registers->values[REGISTER_FP] == 0)
        return STEP_ROOT;
    return step_by_frame_pointer(unwinder);
}

/* What a false frame pointer led to is no caller. */
static void drop_false_frames(struct unwinder *unwinder, size_t kept)
{
    struct stack_writer *stack = &unwinder->stack;
    for (; stack->size > kept; stack->size -= 8, stack->frames--) {
        uint64_t address;
        memcpy(&address, stack->bytes + stack->size - 8, sizeof address);
        enum verdict verdict = machine_follows_call(&unwinder->memory, address + 1);
        if (verdict == VERDICT_YES || (verdict == VERDICT_UNREADABLE && hint_at(unwinder, address) != CODE_UNKNOWN))
            break;
    }
}

void unwind(struct unwinder *unwinder)
{
    memory_forget_blocks(&unwinder->memory);
    unwinder->was_interrupted = true;
    unwinder->sp_is_vague = false;
    unwinder->module.end = 0;
    struct stack_writer *stack = &unwinder->stack;
    enum step step = STEP_SURE;
    size_t kept = 0; /* the bytes of the leaf, and of all up to the last frame that a runtime named */
    for (int steps = 0; step > STEP_ROOT && !stack->is_full && steps < MAX_STEPS; steps++) {
        size_t size = stack->size;
        bool is_leaf = unwinder->was_interrupted || stack->frames == 0;
        step = take_frame(unwinder, step);
        if (is_leaf || stack->size != size + 8)
            kept = stack->size;
    }
    if (step == STEP_ROOT && !stack->is_full)
        stack->bytes[0] |= STACK_WHOLE;
    else if (!stack->is_full)
        drop_false_frames(unwinder, kept);
}
