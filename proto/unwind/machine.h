/* All that unwinding needs to know of the processor; x86_64.c and aarch64.c have the code. Safe in a signal handler. */
#ifndef PROTO_UNWIND_MACHINE_H
#define PROTO_UNWIND_MACHINE_H

#include "proto/unwind/memory.h"

/*
 * Registers have their DWARF numbers. REGISTER_BASE is the one other that a frame may be found by.
 * MACHINE_CONTEXT_OFFSET is where a ucontext_t has the registers, and MACHINE_SIGNAL_OFFSET where a signal's frame
 * does.
 */
#if defined(__x86_64__)

enum {
    REGISTER_BASE = 3,
    REGISTER_FP = 6,
    REGISTER_SP = 7,
    REGISTER_RETURN = 16,
    REGISTER_PC = 16,
    REGISTER_COUNT = 17,
};

#define MACHINE_PERF_REGISTERS UINT64_C(0xFF01FF)
#define MACHINE_CONTEXT_OFFSET 40
#define MACHINE_SIGNAL_OFFSET MACHINE_CONTEXT_OFFSET
#define MACHINE_ADDRESS_MASK UINT64_MAX
#define MACHINE_FRAME_RECORD_IS_ON_TOP true

#define MACHINE_CAPTURE(values)                                                 \
    __asm__ volatile("mov %%rbx, 24(%0); mov %%rbp, 48(%0); mov %%rsp, 56(%0);" \
                     "lea 0(%%rip), %%rax; mov %%rax, 128(%0)"                  \
                     :                                                          \
                     : "D"(values)                                              \
                     : "rax", "memory")

#elif defined(__aarch64__)

enum {
    REGISTER_BASE = 19,
    REGISTER_FP = 29,
    REGISTER_RETURN = 30,
    REGISTER_SP = 31,
    REGISTER_PC = 32,
    REGISTER_COUNT = 33,
};

#define MACHINE_PERF_REGISTERS ((UINT64_C(1) << REGISTER_COUNT) - 1)
#define MACHINE_CONTEXT_OFFSET 184
#define MACHINE_SIGNAL_OFFSET (128 + MACHINE_CONTEXT_OFFSET)
#define MACHINE_ADDRESS_MASK ((UINT64_C(1) << 48) - 1) /* above it, a return address may be signed */
#define MACHINE_FRAME_RECORD_IS_ON_TOP false

#define MACHINE_CAPTURE(values)                                                               \
    __asm__ volatile("str x19, [%0, 152]; str x29, [%0, 232]; mov x9, sp; str x9, [%0, 248];" \
                     "adr x9, .; str x9, [%0, 256]"                                           \
                     :                                                                        \
                     : "r"(values)                                                            \
                     : "x9", "x19", "x30", "memory")

#else
#error "Ringside runs on x86-64 and AArch64"
#endif

#define REGISTER_BIT(number) (UINT64_C(1) << (number))

struct registers {
    uint64_t values[REGISTER_COUNT];
    uint64_t known; /* a REGISTER_BIT for each */
};

/* Those of the calling function, at this point. */
#define REGISTERS_CAPTURE(registers)                                                                             \
    do {                                                                                                         \
        MACHINE_CAPTURE((registers)->values);                                                                    \
        (registers)->known = REGISTER_BIT(REGISTER_PC) | REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_FP) | \
                             REGISTER_BIT(REGISTER_BASE);                                                        \
    } while (0)

static inline bool registers_have(const struct registers *registers, unsigned number)
{
    return number < REGISTER_COUNT && (registers->known & REGISTER_BIT(number));
}

static inline void registers_set(struct registers *registers, unsigned number, uint64_t value)
{
    registers->values[number] = value;
    registers->known |= REGISTER_BIT(number);
}

/* From REGISTER_COUNT words, in the order of a signal's context or of a perf sample. */
void registers_from_context(struct registers *registers, const uint64_t *words);
void registers_from_perf(struct registers *registers, const uint64_t *words);

/* Where a frame's caller goes on. */
struct caller {
    uint64_t pc;
    uint64_t sp;
    uint64_t fp;
};

enum verdict {
    VERDICT_NO,
    VERDICT_YES,
    VERDICT_UNREADABLE,
};

enum verdict machine_follows_call(struct unwind_memory *memory, uint64_t address);
bool machine_is_signal_return(struct unwind_memory *memory, uint64_t pc);

/*
 * For code with no table that was interrupted: whether the frame pointer is still, or again, the caller's, as in a
 * prologue, an epilogue or a stub. If so it gives the caller. It tells by the instructions ahead.
 */
enum verdict machine_lacks_frame(struct unwind_memory *memory, const struct registers *registers,
                                 struct caller *caller);

/* The caller of a function that has not touched the stack. */
bool machine_caller_at_entry(struct unwind_memory *memory, const struct registers *registers, struct caller *caller);

/*
 * The kernel tells only the stack pointer of a blocked thread. This finds the frame pointer of the function at
 * `start`, which has `saved_bytes` of registers at the top of its frame. 0 if there is no telling.
 */
uint64_t machine_find_frame_pointer(struct unwind_memory *memory, uint64_t start, uint64_t saved_bytes, uint64_t sp);

#endif
