/*
 * A method is a function as it runs: its machine code in each tier, and the way from one tier to the next.
 *
 * Each declared function has one for good. Each dynamic function has its own, which dies with the object.
 */
#ifndef JIT_METHOD_H
#define JIT_METHOD_H

#include "compiler/compiler.h"
#include "language/program.h"

struct method_code {
    struct code_heap *heap;
    uint8_t *start; /* NULL until it is compiled */
    size_t size;
    struct call_site *sites;
    uint8_t *counters; /* of instrumented code */
};

struct method {
    const void *entry; /* where stubs jump to; first, since they know no other offset */
    uint64_t countdown;
    uint64_t id; /* never reused */
    char name[sizeof((struct function *)NULL)->name + 24];
    const struct function *function;
    const struct object *object; /* of a dynamic function */
    const void *jump_stub;       /* of any other, once there is one */
    struct method_code code[TIER_COUNT];
};

void methods_start(void);
struct method *method_of_function(uint32_t function);

/* The object's METHOD_FIELD points to its method. The address is even, so the collector takes it for an integer. */
void method_create_dynamic(struct object *object);
void method_destroy_dynamic(struct object *object);

/* Called by glue_first_call. Compiles the method, and returns its new entry. */
const void *method_first_call(struct method *method);

/* Called by baseline code that has counted down to 0. That call goes on in baseline code; later ones do not. */
void method_tier_up(struct method *method);

#endif
