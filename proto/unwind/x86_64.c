#include "proto/unwind/machine.h"

#ifdef __x86_64__

#include <string.h>

#define MAX_INSTRUCTIONS 48
#define MAX_PROLOGUE_INSTRUCTIONS 32
#define MAX_FRAME_SEARCH (32 * KIB)

/* As instructions number them. */
enum {
    RSP = 4,
    RBP = 5,
    NO_REGISTER = 16,
};

static void take_in_order(struct registers *registers, const uint64_t *words, const uint8_t *numbers)
{
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        registers->values[numbers[i]] = words[i];
    registers->known = REGISTER_BIT(REGISTER_COUNT) - 1;
}

void registers_from_context(struct registers *registers, const uint64_t *words)
{
    static const uint8_t numbers[] = {8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16};
    take_in_order(registers, words, numbers);
}

void registers_from_perf(struct registers *registers, const uint64_t *words)
{
    static const uint8_t numbers[] = {0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15};
    take_in_order(registers, words, numbers);
}

/* ---- Decoding: the lengths of common instructions, and what they do to the stack ---- */

/*
 * What follows each opcode. m: a ModRM byte. 1, 4: so many bytes. B, D: ModRM, and then 1 or 4 bytes. g: ModRM, and
 * what its operation takes. q: 4 or 8 bytes. p: it is a prefix. ?: it is not followed here.
 */
static const char one_byte_forms[] = "mmmm14??mmmm14??mmmm14??mmmm14??"
                                     "mmmm14??mmmm14p?mmmm14??mmmm14p?"
                                     "pppppppppppppppp................"
                                     "???mpppp4D1B????1111111111111111"
                                     "BD?Bmmmmmmmm?m??..........??????"
                                     "????????14??????11111111qqqqqqqq"
                                     "BB..??BD?.??????mmmm????????????"
                                     "????????44?1????p?pp??gg??????mm";

struct instruction {
    uint64_t next;
    unsigned opcode; /* above 0xFF for those that begin with 0x0F */
    bool wide;
    unsigned reg;     /* or the operation, in a group */
    unsigned operand; /* the register that ModRM or the opcode names */
    unsigned base;    /* of an operand in memory that has no index */
    int64_t offset;   /* from that base */
    int64_t immediate;
};

static char two_byte_form(unsigned opcode)
{
    if (opcode >= 0x80 && opcode <= 0x8F)
        return '4';
    if ((opcode >= 0x70 && opcode <= 0x73) || opcode == 0xBA || opcode == 0xC2 || opcode == 0xC6)
        return 'B';
    bool plain = (opcode >= 0x10 && opcode <= 0x2F) || (opcode >= 0x40 && opcode <= 0x9F && opcode != 0x77) ||
                 (opcode >= 0xAF && opcode <= 0xC1) || opcode >= 0xD0 || opcode == 0xA3 || opcode == 0x0D;
    return plain ? 'm' : '?';
}

static void decode_operands(struct memory_cursor *code, unsigned rex, struct instruction *instruction)
{
    unsigned byte = (unsigned)cursor_unsigned(code, 1), mode = byte >> 6, low = byte & 7;
    instruction->reg = (byte >> 3 & 7) | (rex & 4) << 1;
    instruction->operand = mode == 3 ? low | (rex & 1) << 3 : NO_REGISTER;
    if (mode == 3)
        return;
    bool indexed = false;
    if (low == RSP) {
        unsigned scaled = (unsigned)cursor_unsigned(code, 1);
        indexed = (scaled >> 3 & 7) != RSP || (rex & 2);
        low = scaled & 7;
    }
    bool baseless = mode == 0 && low == RBP;
    instruction->base = indexed || baseless ? NO_REGISTER : low | (rex & 1) << 3;
    instruction->offset = mode == 1 ? cursor_signed(code, 1) : mode == 2 || baseless ? cursor_signed(code, 4) : 0;
}

static bool decode(struct unwind_memory *memory, uint64_t address, struct instruction *instruction)
{
    struct memory_cursor code = {memory, address, false};
    unsigned opcode, rex = 0;
    size_t word = 4;
    while (one_byte_forms[opcode = (unsigned)cursor_unsigned(&code, 1)] == 'p' && code.at - address < 8) {
        rex = opcode >> 4 == 4 ? opcode : 0;
        word = opcode == 0x66 ? 2 : word;
    }
    char form = one_byte_forms[opcode];
    if (opcode == 0x0F) {
        opcode = 0x100 | (unsigned)cursor_unsigned(&code, 1);
        form = two_byte_form(opcode & 0xFF);
    }
    *instruction = (struct instruction){
        .opcode = opcode, .wide = rex & 8, .operand = (opcode & 7) | (rex & 1) << 3, .base = NO_REGISTER};
    if (form == 'm' || form == 'B' || form == 'D' || form == 'g')
        decode_operands(&code, rex, instruction);
    if (form == 'g' && (instruction->reg & 7) < 2)
        form = opcode & 1 ? '4' : '1';
    if (form == '1' || form == 'B')
        instruction->immediate = cursor_signed(&code, 1);
    else if (form == '4' || form == 'D' || form == 'q')
        instruction->immediate = cursor_signed(&code, !instruction->wide ? word : form == 'q' ? 8 : 4);
    instruction->next = code.at;
    return form != '?' && form != 'p' && !code.failed;
}

enum effect {
    EFFECT_NONE,
    EFFECT_MOVES_SP,  /* by `amount` */
    EFFECT_POPS_FP,   /* and so moves it too */
    EFFECT_SETS_FP,   /* to the stack pointer and `amount` */
    EFFECT_RETURNS,   /* with a `ret` */
    EFFECT_JUMPS,     /* by `amount` */
    EFFECT_JUMPS_OFF, /* to an address that is computed */
    EFFECT_USES_FRAME,
};

static enum effect effect_of(const struct instruction *instruction, int64_t *amount)
{
    unsigned opcode = instruction->opcode, reg = instruction->reg, operand = instruction->operand;
    bool is_arithmetic = opcode == 0x81 || opcode == 0x83;
    *amount = instruction->immediate;
    if ((opcode >= 0x50 && opcode <= 0x57) || opcode == 0x68 || opcode == 0x6A || (opcode == 0xFF && reg == 6)) {
        *amount = -8;
        return EFFECT_MOVES_SP;
    }
    if (opcode >= 0x58 && opcode <= 0x5F) {
        *amount = 8;
        return operand == RBP ? EFFECT_POPS_FP : EFFECT_MOVES_SP;
    }
    if (is_arithmetic && operand == RSP && (reg == 0 || reg == 5)) {
        *amount = reg == 0 ? *amount : -*amount;
        return EFFECT_MOVES_SP;
    }
    if (opcode == 0x8D && instruction->base == RSP && (reg == RSP || reg == RBP)) {
        *amount = instruction->offset;
        return reg == RSP ? EFFECT_MOVES_SP : EFFECT_SETS_FP;
    }
    if ((opcode == 0x89 && reg == RSP && operand == RBP) || (opcode == 0x8B && reg == RBP && operand == RSP))
        return EFFECT_SETS_FP;
    if (opcode == 0xC2 || opcode == 0xC3)
        return EFFECT_RETURNS;
    if (opcode == 0xE9 || opcode == 0xEB)
        return EFFECT_JUMPS;
    if (opcode == 0xFF && reg == 4)
        return EFFECT_JUMPS_OFF;
    bool calls = opcode == 0xE8 || (opcode == 0xFF && reg == 2);
    bool sets_sp =
        ((opcode == 0x8B || opcode == 0x8D || opcode == 0x03 || opcode == 0x2B) && reg == RSP) ||
        ((opcode == 0x89 || opcode == 0x01 || opcode == 0x29 || (is_arithmetic && reg != 7)) && operand == RSP);
    return calls || sets_sp || opcode == 0xC9 ? EFFECT_USES_FRAME : EFFECT_NONE;
}

/* ---- What the unwinder asks ---- */

/* Where the direct call that ends at `address` leads; 0 if there is none. */
static uint64_t target_of_call(struct unwind_memory *memory, uint64_t address)
{
    struct memory_cursor code = {memory, address - 5, false};
    return cursor_unsigned(&code, 1) == 0xE8 ? address + (uint64_t)cursor_signed(&code, 4) : 0;
}

enum verdict machine_follows_call(struct unwind_memory *memory, uint64_t address)
{
    uint8_t byte;
    if (!memory_read(memory, address - 1, &byte, 1))
        return VERDICT_UNREADABLE;
    if (target_of_call(memory, address))
        return VERDICT_YES;
    struct instruction instruction;
    for (uint64_t length = 2; length <= 7; length++)
        if (decode(memory, address - length, &instruction) && instruction.next == address &&
            instruction.opcode == 0xFF && instruction.reg == 2)
            return VERDICT_YES;
    return VERDICT_NO;
}

bool machine_is_signal_return(struct unwind_memory *memory, uint64_t pc)
{
    static const uint8_t expected[] = {0x48, 0xC7, 0xC0, 15, 0, 0, 0, 0x0F, 0x05}; /* mov $15, %rax; syscall */
    uint8_t code[sizeof expected];
    return memory_read(memory, pc, code, sizeof code) && memcmp(code, expected, sizeof code) == 0;
}

bool machine_caller_at_entry(struct unwind_memory *memory, const struct registers *registers, struct caller *caller)
{
    *caller = (struct caller){.sp = registers->values[REGISTER_SP] + 8, .fp = registers->values[REGISTER_FP]};
    return memory_read_stack(memory, caller->sp - 8, &caller->pc);
}

static enum verdict returns_through(struct unwind_memory *memory, uint64_t slot, struct caller *caller)
{
    caller->sp = slot + 8;
    bool found =
        memory_read_stack(memory, slot, &caller->pc) && machine_follows_call(memory, caller->pc) == VERDICT_YES;
    return found ? VERDICT_YES : VERDICT_NO;
}

enum verdict machine_lacks_frame(struct unwind_memory *memory, const struct registers *registers, struct caller *caller)
{
    uint64_t pc = registers->values[REGISTER_PC], first_sp = registers->values[REGISTER_SP], sp = first_sp;
    uint8_t byte;
    if (!memory_read(memory, pc, &byte, 1))
        return VERDICT_UNREADABLE;
    caller->fp = registers->values[REGISTER_FP];
    struct instruction instruction;
    for (int count = 0; count < MAX_INSTRUCTIONS && decode(memory, pc, &instruction); count++) {
        int64_t amount;
        pc = instruction.next;
        switch (effect_of(&instruction, &amount)) {
        case EFFECT_NONE:
            break;
        case EFFECT_POPS_FP:
            if (sp >= first_sp && !memory_read_stack(memory, sp, &caller->fp))
                return VERDICT_NO;
            sp += 8;
            break;
        case EFFECT_MOVES_SP:
            sp += (uint64_t)amount;
            break;
        case EFFECT_JUMPS:
            pc += (uint64_t)amount;
            break;
        case EFFECT_SETS_FP:
            sp += (uint64_t)amount + 8;
            return sp >= first_sp ? returns_through(memory, sp, caller) : VERDICT_NO;
        case EFFECT_RETURNS:
            return sp >= first_sp ? returns_through(memory, sp, caller) : VERDICT_NO;
        case EFFECT_JUMPS_OFF:
            /* A switch jumps so too, but within a frame, and frames are aligned. */
            return sp >= first_sp && sp % 16 == 8 ? returns_through(memory, sp, caller) : VERDICT_NO;
        case EFFECT_USES_FRAME:
            return VERDICT_NO;
        }
    }
    return VERDICT_NO;
}

/* How far a function's prologue takes the stack pointer below its saved registers. */
static uint64_t bytes_of_locals(struct unwind_memory *memory, uint64_t pc)
{
    uint64_t bytes = 0;
    struct instruction instruction;
    for (int count = 0; count < MAX_PROLOGUE_INSTRUCTIONS && decode(memory, pc, &instruction); count++) {
        int64_t amount;
        enum effect effect = effect_of(&instruction, &amount);
        if (effect == EFFECT_MOVES_SP && amount < 0 && instruction.opcode >= 0x81 && instruction.opcode != 0xFF)
            bytes -= (uint64_t)amount;
        else if (effect != EFFECT_NONE && effect != EFFECT_SETS_FP && (effect != EFFECT_MOVES_SP || amount > 0))
            break;
        pc = instruction.next;
    }
    return bytes;
}

uint64_t machine_find_frame_pointer(struct unwind_memory *memory, uint64_t start, uint64_t saved_bytes, uint64_t sp)
{
    uint64_t lowest = ROUND_UP(sp + bytes_of_locals(memory, start) + saved_bytes, 16) - 16, address;
    if (memory_read_stack(memory, lowest + 8, &address) && machine_follows_call(memory, address) == VERDICT_YES)
        return lowest;
    /* The frame has grown since. Among what earlier calls left in it, only a call of this very function will do. */
    for (uint64_t fp = lowest; fp - lowest < MAX_FRAME_SEARCH && memory_read_stack(memory, fp + 8, &address); fp += 16)
        if (address - start + INT32_MAX < UINT32_MAX && target_of_call(memory, address) == start)
            return fp;
    return 0;
}

#endif
