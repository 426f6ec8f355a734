/* Every kind of declaration, among macros of a host's that must do it no harm, and the example pool. C or C++. */
#include <stdbool.h>
#define INFO 99
#define SPAN 98
#define COUNTER 97
#define u64 something else
extern int value, span, activity;

#include <ringside.h>

#include "contrib/pool/pool.h"
#include "contrib/pool/tally.h"
#include "matrix.h"

RINGSIDE_PROVIDER(matrix, "Test-Matrix");
RINGSIDE_EVENT(matrix, empty, 1, INFO, (1 << 1));
RINGSIDE_EVENT(matrix, widest, 2, VERBOSE, 0, (bool, a), (u8, b), (u16, c), (u32, d), (u64, e), (i8, f), (i16, g),
               (i32, h), (i64, i), (f32, j), (f64, k), (ptr, l), (str, m), (bytes, n), (u8, int), (u8, INFO));
RINGSIDE_EVENT(matrix, unstorable, 3, INFO, 0, (u8, twin), (u8, twin));
RINGSIDE_EVENT(matrix, never_written, 4, INFO, 0, (u8, a));
RINGSIDE_SPAN(matrix, bare, 5, INFO, 0);
RINGSIDE_SPAN(matrix, labelled, 6, INFO, 0, (str, label), (bool, flag));
RINGSIDE_COUNTER(matrix, rounds, 7, INFO, 0);
RINGSIDE_GAUGE(matrix, level, 8, INFO, 0);

#define JOBS 100

static void do_nothing(void *argument)
{
    (void)argument;
}

static void write_each_kind(void)
{
    RINGSIDE_SPAN_SCOPE(matrix, bare);
    RINGSIDE_SPAN_SCOPE(matrix, labelled, "text", true);
    RINGSIDE_EMIT(matrix, widest, true, 2, 3, 4, 5, -6, -7, -8, -9, 10.5F, 11.25, NULL, "13", RINGSIDE_BYTES("14", 2),
                  15, 16);
    struct ringside_span by_hand;
    RINGSIDE_SPAN_BEGIN(&by_hand, matrix, bare);
    RINGSIDE_EMIT(matrix, empty);
    RINGSIDE_SPAN_END(&by_hand);
    RINGSIDE_EMIT(matrix, unstorable, 1, 2);
    RINGSIDE_COUNTER_ADD(matrix, rounds, 1);
    RINGSIDE_GAUGE_ADD(matrix, level, sizeof(uint16_t));
}

int matrix_workload(void)
{
    write_each_kind();
    struct tally tally;
    struct pool *pool = tally_open(&tally) ? pool_create(3) : NULL;
    if (!pool)
        return 1;
    for (int job = 0; job < JOBS; job++) {
        RINGSIDE_ACTIVITY_SCOPE(ringside_activity_create());
        pool_submit(pool, do_nothing, NULL);
    }
    pool_destroy(pool);
    tally_close(&tally);
    tally_print(&tally, stderr);
    return 0;
}
