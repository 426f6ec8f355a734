/* From a module's .eh_frame, which is untrusted, to the rule for one address. Safe in a signal handler. */
#ifndef PROTO_UNWIND_EH_FRAME_H
#define PROTO_UNWIND_EH_FRAME_H

#include "proto/unwind/machine.h"

/* Addresses, each of which may be 0. */
struct unwind_tables {
    uint64_t index;  /* .eh_frame_hdr */
    uint64_t frames; /* .eh_frame, for a file that has no index */
};

enum place_kind {
    PLACE_SAME,
    PLACE_NOWHERE,
    PLACE_VALUE,  /* base + offset */
    PLACE_MEMORY, /* the word at base + offset, and `addend` */
    PLACE_TOO_HARD,
};

/* Bases that are no register. */
enum {
    BASE_FRAME = 254, /* DWARF's canonical frame address: the caller's stack pointer */
    BASE_ZERO = 255,
};

/* Where a value of the caller's is. */
struct place {
    int32_t offset;
    int16_t addend;
    uint8_t base;
    uint8_t kind;
};

enum rule_kind {
    RULE_ABSENT,
    RULE_CALL,
    RULE_SIGNAL, /* the kernel made the frame */
};

struct unwind_rule {
    struct place frame;
    struct place pc;
    struct place fp;
    struct place base;
    uint32_t function_offset; /* of the address, from its function's start */
    uint16_t saved_bytes;     /* how far below the frame's address registers are saved */
    uint16_t kind;
};

/* RULE_ABSENT if the tables say nothing of that address, or make no sense. */
void eh_frame_find_rule(struct unwind_memory *memory, const struct unwind_tables *tables, uint64_t address,
                        struct unwind_rule *rule);

/* Runs a DWARF expression as far as can be done without the registers. `pushed` is what it begins with, or NULL. */
struct place expression_place(struct memory_cursor *cursor, uint64_t pc, const struct place *pushed);

#endif
