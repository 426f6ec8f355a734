#include "proto/unwind/machine.h"

#ifdef __aarch64__

#include <string.h>

#define MAX_INSTRUCTIONS 48

void registers_from_context(struct registers *registers, const uint64_t *words)
{
    memcpy(registers->values, words, sizeof registers->values);
    registers->known = REGISTER_BIT(REGISTER_COUNT) - 1;
}

void registers_from_perf(struct registers *registers, const uint64_t *words)
{
    registers_from_context(registers, words);
}

static bool is_call(uint32_t instruction)
{
    return (instruction & 0xFC000000) == 0x94000000 || (instruction & 0xFEFFF000) == 0xD63F0000; /* bl, blr */
}

enum verdict machine_follows_call(struct unwind_memory *memory, uint64_t address)
{
    uint32_t instruction;
    if (!memory_read(memory, address - 4, &instruction, sizeof instruction))
        return VERDICT_UNREADABLE;
    return address % 4 == 0 && is_call(instruction) ? VERDICT_YES : VERDICT_NO;
}

bool machine_is_signal_return(struct unwind_memory *memory, uint64_t pc)
{
    uint32_t code[2];
    return memory_read(memory, pc, code, sizeof code) && code[0] == 0xD2801168 && code[1] == 0xD4000001;
}

bool machine_caller_at_entry(struct unwind_memory *memory, const struct registers *registers, struct caller *caller)
{
    (void)memory;
    const uint64_t *values = registers->values;
    *caller = (struct caller){values[REGISTER_RETURN] & MACHINE_ADDRESS_MASK, values[REGISTER_SP], values[REGISTER_FP]};
    return registers_have(registers, REGISTER_RETURN);
}

enum verdict machine_lacks_frame(struct unwind_memory *memory, const struct registers *registers, struct caller *caller)
{
    uint64_t pc = registers->values[REGISTER_PC];
    for (int count = 0; count < MAX_INSTRUCTIONS; count++) {
        uint32_t instruction;
        if (!memory_read(memory, pc, &instruction, sizeof instruction))
            return count == 0 ? VERDICT_UNREADABLE : VERDICT_NO;
        bool loads_frame = (instruction & 0xFE407C1F) == 0xA840781D; /* ldp x29, x30 */
        bool sets_fp = (instruction & 0xFF8003FF) == 0x910003FD;     /* add x29, sp, N */
        bool returns = (instruction & 0xFFFFF000) == 0xD65F0000;
        bool jumps_off = (instruction & 0xFFFFFFDF) == 0xD61F0200; /* br x16 or x17, as stubs do */
        if (loads_frame || is_call(instruction))
            return VERDICT_NO;
        if (sets_fp || returns || jumps_off)
            return machine_caller_at_entry(memory, registers, caller) &&
                           machine_follows_call(memory, caller->pc) == VERDICT_YES
                       ? VERDICT_YES
                       : VERDICT_NO;
        bool jumps = (instruction & 0xFC000000) == 0x14000000;
        pc += jumps ? (uint64_t)(int64_t)((int32_t)(instruction << 6) >> 4) : 4;
    }
    return VERDICT_NO;
}

/* Here the tables go by the stack pointer, unless the frame's size varies. */
uint64_t machine_find_frame_pointer(struct unwind_memory *memory, uint64_t start, uint64_t saved_bytes, uint64_t sp)
{
    (void)memory, (void)start, (void)saved_bytes, (void)sp;
    return 0;
}

#endif
