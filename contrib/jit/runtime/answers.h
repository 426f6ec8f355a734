/* The runtime's answers to the compiler's questions. */
#ifndef JIT_ANSWERS_H
#define JIT_ANSWERS_H

#include "runtime/method.h"

/* For one compilation of the method. */
struct compiler_host answers_for(struct method *method);

#endif
