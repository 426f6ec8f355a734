/* The machine code that is written by hand, in glue.S. It lies in the program's own text, where ELF symbols name it. */
#ifndef JIT_GLUE_H
#define JIT_GLUE_H

#include <stdint.h>

/* Elsewhere the symbols below are only labels, and the program is interpreted. */
#ifdef __x86_64__
#define GLUE_EXISTS 1
#else
#define GLUE_EXISTS 0
#endif

struct method;

/* Calls a method that has no arguments. */
void glue_enter(struct method *method);

/* These keep the arguments, ask C where the call should go, and jump there. */
extern const uint8_t glue_first_call[];    /* with the method in rax; asks method_first_call */
extern const uint8_t glue_dispatch_miss[]; /* with the call site in rax; asks dispatch_miss */

struct barrier_code {
    const uint8_t *in_place; /* ready to call; it loads the card table's address from memory */
    const uint8_t *start;    /* a template to copy, which has that address as an immediate... */
    uint64_t size;
    uint64_t patch_offset; /* ...to be filled in here */
};

extern const struct barrier_code glue_checked_barrier, glue_object_barrier;

#endif
