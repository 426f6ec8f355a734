/* The README's example, among macros and names of a host's that must do it no harm. C or C++. */
#include <stdbool.h>
#define INFO 99
#define u64 something else
extern int value, size, data;

#include <ringside.h>

RINGSIDE_PROVIDER(shop, "Acme-Shop");
RINGSIDE_EVENT(shop, order_placed, 1, INFO, 0x1, (u64, id), (str, customer), (f64, total));
RINGSIDE_EVENT(shop, closed, 2, INFO, (1 << 1));
RINGSIDE_EVENT(shop, widest, 3, VERBOSE, 0, (bool, a), (u8, b), (u16, c), (u32, d), (u64, e), (i8, f), (i16, g),
               (i32, h), (i64, i), (f32, j), (f64, k), (ptr, l), (str, m), (bytes, n), (u8, int), (u8, INFO));
#ifdef MISTAKE
RINGSIDE_SPAN(shop, checkout, 5, INFO, 0, (u64, order));
RINGSIDE_COUNTER(shop, orders, 6, INFO, 0);
#endif

int main(void)
{
    ringside_start(NULL);
    RINGSIDE_EMIT(shop, order_placed, 42, "Ada", 9.5);
    if (RINGSIDE_ENABLED(shop, widest))
        RINGSIDE_EMIT(shop, widest, true, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, NULL, "13", RINGSIDE_BYTES("14", 2), 15, 16);
    RINGSIDE_EMIT(shop, closed);
#ifdef MISTAKE
    MISTAKE;
#endif
    ringside_stop();
}
