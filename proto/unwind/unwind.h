/*
 * Walking a stack: by .eh_frame where there is a table, by frame pointers where there is none, and as a runtime says
 * where one does. The agent runs it on live stacks, and the server on copies. It allocates nothing, takes no lock,
 * trusts nothing that it reads, and is safe in a signal handler.
 */
#ifndef PROTO_UNWIND_UNWIND_H
#define PROTO_UNWIND_UNWIND_H

#include "proto/unwind/eh_frame.h"
#include "proto/unwind/stack.h"

struct unwind_module {
    uint64_t start;
    uint64_t end;
    uint64_t key; /* tells it from what lay there before */
    struct unwind_tables tables;
};

#define UNWIND_CACHE_ENTRIES 8192

/* Rules by address. Threads may share one: an entry that two wrote at once fails its check. All zeros is empty. */
struct unwind_cache {
    struct unwind_cache_entry {
        uint64_t check;
        uint64_t rule[sizeof(struct unwind_rule) / 8];
    } entries[UNWIND_CACHE_ENTRIES];
};

enum code_hint {
    CODE_UNKNOWN,
    CODE_FRAMED,
    CODE_FRAMELESS, /* a stub, or a function's first instruction */
};

struct unwinder {
    struct unwind_memory memory;
    struct unwind_cache *cache;
    /* False if the address is in no native module. */
    bool (*find_module)(struct unwinder *unwinder, uint64_t address, struct unwind_module *module);
    /* May be NULL. Has the first say on each frame: it may add frames in its place, and may set `caller->pc`. */
    void (*ask_runtime)(struct unwinder *unwinder, struct caller *caller);
    /* May be NULL. What is known of generated code that cannot be read. */
    enum code_hint (*hint)(struct unwinder *unwinder, uint64_t address);

    /* The caller sets these before each walk. */
    struct registers registers;
    struct stack_writer stack;
    uint64_t first_pc; /* not 0: frames are left out until one returns to this address */

    bool was_interrupted;        /* the frame's pc is no return address */
    bool sp_is_vague;            /* the frame's stack pointer may be higher than `registers` has it */
    struct unwind_module module; /* the frame's; its end is 0 if there is none */
};

/* Adds the frames to `unwinder->stack`, and marks it if it is whole. */
void unwind(struct unwinder *unwinder);

#endif
