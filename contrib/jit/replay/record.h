/* Recording compilations, by standing between the compiler and the runtime. */
#ifndef JIT_RECORD_H
#define JIT_RECORD_H

#include "compiler/compiler.h"

/* compiler_compile, which goes into the collection if one is being taken. */
struct compiler_output compile_on_record(const char *name, const struct compiler_input *input,
                                         const struct compiler_host *host);

#endif
