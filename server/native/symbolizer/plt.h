/* Naming the entries of a procedure linkage table, which have no symbols, after the functions that they jump to. */
#ifndef SERVER_NATIVE_SYMBOLIZER_PLT_H
#define SERVER_NATIVE_SYMBOLIZER_PLT_H

#include "server/native/symbolizer/functions.h"

void plt_add_entries(struct functions *functions, Elf *elf);

#endif
