/*
 * Method calls, through inline caches. A call site passes through three states:
 *
 *   fresh         it misses, and the runtime finds the method;
 *   one class     a dispatch stub checks for that class, and jumps to its method or misses;
 *   many classes  a lookup stub picks the dispatch stub from a table, by class.
 *
 * Sites share the stubs, which are cut from blocks that grow one stub at a time.
 */
#ifndef JIT_DISPATCH_H
#define JIT_DISPATCH_H

#include "language/value.h"

struct call_site {
    const void *target; /* first: generated code calls through it, with the site in rax and the receiver in rdi */
    uint32_t selector;
    uint32_t line;
};

void dispatch_start(void);
struct call_site dispatch_fresh_site(uint32_t selector, uint32_t line);

/* Called by glue_dispatch_miss. Moves the site on, and returns where this call should go. */
const void *dispatch_miss(struct call_site *site, value receiver);

#endif
