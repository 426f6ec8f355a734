/* A pretend shop that writes events until it is stopped: the smallest tour of the API, and a workload of the demo. */
#include <pthread.h>
#include <ringside.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

RINGSIDE_PROVIDER(shop, "Acme-Shop");
RINGSIDE_EVENT(shop, order_placed, 1, INFO, 0x1, (u64, id), (str, customer), (f64, total));
RINGSIDE_EVENT(shop, payment_declined, 2, WARNING, 0x2, (u64, order), (str, reason), (bool, will_retry));
RINGSIDE_EVENT(shop, receipt_printed, 3, VERBOSE, 0x1, (u64, order), (str, text));

#define TILLS 2

static _Atomic uint64_t last_order;

static void take_order(unsigned *seed)
{
    static const char *const customers[] = {"north-warehouse", "south-kiosk", "web-guest", "wholesale"};
    const char *customer = customers[rand_r(seed) % 4];
    uint64_t order = ++last_order;
    double total = (100 + rand_r(seed) % 20000) / 100.0;
    RINGSIDE_EMIT(shop, order_placed, order, customer, total);

    if (rand_r(seed) % 8 == 0) {
        RINGSIDE_EMIT(shop, payment_declined, order, total > 100 ? "over the limit" : "timeout", total <= 100);
    } else if (RINGSIDE_ENABLED(shop, receipt_printed)) {
        /* Work that is done only for an event belongs behind RINGSIDE_ENABLED. */
        char receipt[64];
        snprintf(receipt, sizeof receipt, "%s paid %.2f", customer, total);
        RINGSIDE_EMIT(shop, receipt_printed, order, receipt);
    }
}

static void *run_till(void *number)
{
    for (unsigned seed = (unsigned)(uintptr_t)number;; take_order(&seed))
        usleep(100000 + (unsigned)rand_r(&seed) % 400000);
    return NULL;
}

int main(void)
{
    ringside_start(&(struct ringside_options){.size = sizeof(struct ringside_options), .name = "shop"});
    for (uintptr_t number = 1; number < TILLS; number++) {
        pthread_t thread;
        pthread_create(&thread, NULL, run_till, (void *)number);
    }
    run_till(NULL);
}
