/* The services that a running program needs, whether the interpreter calls them or generated code does. */
#ifndef JIT_RUNTIME_H
#define JIT_RUNTIME_H

#include "language/program.h"

/* The stack may grow down to here. */
extern uintptr_t runtime_stack_limit;

void runtime_start(const void *stack_base);

/* An object whose fields are nil; but a dynamic function has its method. */
value runtime_new(uint32_t class_id, uint32_t line);

value runtime_is(value subject, uint32_t class_id);

/* Fails if the object has no such method. */
const struct function *runtime_find_method(value receiver, uint32_t selector, uint32_t line);

_Noreturn void runtime_fault(enum fault fault, uint32_t line, uint32_t detail);

/* One type serves for all; those with no parameter ignore the argument. */
typedef value builtin_function(value argument);
extern builtin_function *const runtime_builtins[BUILTIN_COUNT];

#endif
