/*
 * Whether spans nest on their thread, decided one by one as they end. Viewers draw a thread as a stack, and get it
 * wrong if two spans cross. All zeros is empty; free `items`. For one thread at a time.
 */
#ifndef SERVER_EXPORTS_NESTING_H
#define SERVER_EXPORTS_NESTING_H

#include "server/base/allocate.h"

/* A time that accepted spans fill. Old ones are joined, which can only make a later span be refused. */
struct filled_time {
    int64_t start;
    int64_t end;
    bool follows_a_begin; /* a span that was still open began between the one before and this */
};

typedef ARRAY_OF(struct filled_time) nesting;

/* True if the span crosses none that was accepted. `newest_begin` is of the thread's open spans, or INT64_MIN. */
bool nesting_accept(nesting *filled, int64_t start, int64_t end, int64_t newest_begin);

#endif
