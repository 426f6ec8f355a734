/* Turns the compiler's output into code that can run: finds it a place, fills in its relocations, and reports it. */
#ifndef JIT_LOADER_H
#define JIT_LOADER_H

#include "runtime/method.h"

/* Makes the code heaps, the barriers and the first stubs. False, after a warning, if no code can be generated. */
bool loader_start(void);

/* Fills in method->code[tier]. */
void loader_load(struct method *method, enum tier tier, const struct compiler_output *output);

/* Only for a dynamic function. */
void loader_unload(struct method *method, enum tier tier);

#endif
