/*
 * Jump stubs give a direct call somewhere to go when its target is too far away, or may change. They are cut from
 * blocks of a fixed size.
 */
#ifndef JIT_JUMP_STUB_H
#define JIT_JUMP_STUB_H

#include "runtime/method.h"

/* A new stub that jumps into the program's own text, and changes no register. */
const void *jump_stub_to_native(uintptr_t target, const char *target_name);

/* The one stub that jumps to the method's current entry, with the method in rax. */
const void *jump_stub_to_method(struct method *method);

#endif
