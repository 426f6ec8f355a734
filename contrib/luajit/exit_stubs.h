/* Names the stubs through which a trace leaves for the interpreter. Their layout depends on the processor. */
#ifndef LUAJIT_ADAPTER_EXIT_STUBS_H
#define LUAJIT_ADAPTER_EXIT_STUBS_H

#include <ringside.h>

#include "reflect.h"

/* Adds those that a new trace brought. `groups` counts the shared groups in the heap, and starts at 0. */
void exit_stubs_add(struct ringside_code_heap *heap, const struct reflect *reflect, lua_State *lua,
                    const struct trace *trace, unsigned *groups);

#endif
