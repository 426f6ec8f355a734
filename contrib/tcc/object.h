/* Finding the code in an object file that libtcc wrote, so that `ringside diff` can measure and disassemble it. */
#ifndef TCC_OBJECT_H
#define TCC_OBJECT_H

#include <ringside_replay.h>
#include <stdbool.h>

/* Sets the result's code to the ELF file's .text. The caller frees the relocations. `bytes` came from malloc. */
bool object_find_code(const void *bytes, size_t size, struct ringside_compilation_result *result);

#endif
