/* Runs bytecode directly: on processors that the compiler does not know, and as the reference for what it generates. */
#ifndef JIT_INTERPRETER_H
#define JIT_INTERPRETER_H

#include "language/bytecode.h"

/* Runs a body that takes no arguments. */
void interpret(const struct body *body);

#endif
