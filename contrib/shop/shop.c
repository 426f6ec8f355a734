/*
 * A pretend shop that runs until it is stopped: a tour of the API, and a workload of the demo. A desk takes orders, and
 * tills fulfil them. Now and then one takes far longer than the rest, and an event inside its span says why.
 */
#include <pthread.h>
#include <ringside.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    ORDERS = 0x1,
    PAYMENTS = 0x2,
};

RINGSIDE_PROVIDER(shop, "Acme-Shop");
RINGSIDE_EVENT(shop, order_placed, 1, INFO, ORDERS, (u64, id), (str, customer), (f64, total));
RINGSIDE_EVENT(shop, payment_declined, 2, WARNING, PAYMENTS, (u64, order), (str, reason), (bool, will_retry));
RINGSIDE_EVENT(shop, receipt_printed, 3, VERBOSE, ORDERS, (u64, order), (str, text));
RINGSIDE_EVENT(shop, gateway_reconnecting, 4, ERROR, PAYMENTS, (u64, order), (str, gateway), (u32, backoff_ms));

RINGSIDE_SPAN(shop, accept_order, 10, INFO, ORDERS, (u64, order));
RINGSIDE_SPAN(shop, fulfil_order, 11, INFO, ORDERS, (u64, order), (str, customer));
RINGSIDE_SPAN(shop, check_stock, 12, INFO, ORDERS, (u64, order), (u32, items));
RINGSIDE_SPAN(shop, charge_card, 13, INFO, PAYMENTS, (u64, order), (f64, total));
RINGSIDE_SPAN(shop, score_fraud, 14, VERBOSE, PAYMENTS, (u64, order));

RINGSIDE_COUNTER(shop, orders_fulfilled, 20, INFO, ORDERS);
RINGSIDE_GAUGE(shop, orders_open, 21, INFO, ORDERS);

#define TILLS 3
#define ORDERS_PER_SPIKE 120

/* So that a profile shows each step under its own name. */
#define STEP __attribute__((noinline)) static

struct order {
    uint64_t id;
    const char *customer;
    double total;
    uint32_t items;
    struct ringside_activity activity;
};

/* A pipe of orders, from the desk to the tills. */
static int queue[2];

static _Thread_local unsigned seed;

static unsigned random_below(unsigned limit)
{
    return (unsigned)rand_r(&seed) % limit;
}

STEP void hash_catalogue(unsigned rounds)
{
    for (volatile uint64_t hash = rounds; rounds > 0; rounds--)
        hash = (hash ^ hash >> 29) * 0x100000001b3;
}

STEP void evaluate_rules(unsigned rounds)
{
    for (volatile double risk = 0.3; rounds > 0; rounds--)
        risk = 3.9 * risk * (1 - risk);
}

STEP void check_stock(const struct order *order)
{
    RINGSIDE_SPAN_SCOPE(shop, check_stock, order->id, order->items);
    hash_catalogue(order->items * 100000);
    usleep(1000 + random_below(3000));
}

STEP bool looks_fraudulent(const struct order *order)
{
    RINGSIDE_SPAN_SCOPE(shop, score_fraud, order->id);
    evaluate_rules(100000 + random_below(200000));
    return random_below(8) == 0;
}

STEP bool charge_card(const struct order *order)
{
    RINGSIDE_SPAN_SCOPE(shop, charge_card, order->id, order->total);
    if (looks_fraudulent(order)) {
        bool is_large = order->total > 100;
        RINGSIDE_EMIT(shop, payment_declined, order->id, is_large ? "over the limit" : "timeout", !is_large);
        return false;
    }
    if (random_below(ORDERS_PER_SPIKE) == 0) {
        uint32_t backoff_ms = 250 + random_below(250);
        RINGSIDE_EMIT(shop, gateway_reconnecting, order->id, "cards-eu", backoff_ms);
        usleep(1000 * backoff_ms);
    }
    usleep(4000 + random_below(8000));
    return true;
}

STEP void fulfil_order(const struct order *order)
{
    /* What this thread writes until the end of the block belongs to the order, under the desk's span. */
    RINGSIDE_ACTIVITY_SCOPE(order->activity);
    RINGSIDE_SPAN_SCOPE(shop, fulfil_order, order->id, order->customer);
    check_stock(order);
    if (!charge_card(order))
        return;
    RINGSIDE_COUNTER_ADD(shop, orders_fulfilled, 1);
    /* Work that is done only for an event belongs behind RINGSIDE_ENABLED. */
    if (RINGSIDE_ENABLED(shop, receipt_printed)) {
        char receipt[64];
        snprintf(receipt, sizeof receipt, "%s paid %.2f", order->customer, order->total);
        RINGSIDE_EMIT(shop, receipt_printed, order->id, receipt);
    }
}

static void *run_till(void *number)
{
    char name[16];
    seed = (unsigned)(uintptr_t)number;
    snprintf(name, sizeof name, "till-%u", seed);
    ringside_thread_set_name(name);
    for (struct order order; read(queue[0], &order, sizeof order) == sizeof order;) {
        fulfil_order(&order);
        RINGSIDE_GAUGE_ADD(shop, orders_open, -1);
    }
    return NULL;
}

STEP bool accept_order(uint64_t id)
{
    static const char *const customers[] = {"north-warehouse", "south-kiosk", "web-guest", "wholesale"};
    RINGSIDE_ACTIVITY_SCOPE(ringside_activity_create());
    RINGSIDE_SPAN_SCOPE(shop, accept_order, id);
    struct order order = {.id = id, .activity = ringside_activity_current()};
    order.customer = customers[random_below(4)];
    order.total = (100 + random_below(20000)) / 100.0;
    order.items = 1 + random_below(6);
    hash_catalogue(50000);
    RINGSIDE_EMIT(shop, order_placed, id, order.customer, order.total);
    RINGSIDE_GAUGE_ADD(shop, orders_open, 1);
    return write(queue[1], &order, sizeof order) == sizeof order;
}

int main(void)
{
    ringside_start(&(struct ringside_options){.size = sizeof(struct ringside_options), .name = "shop"});
    ringside_thread_set_name("desk");
    if (pipe(queue) < 0)
        return EXIT_FAILURE;
    for (uintptr_t number = 1; number <= TILLS; number++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, run_till, (void *)number) != 0)
            return EXIT_FAILURE;
    }
    /* One order in four comes hard on the heels of the last, so that they overlap. */
    for (uint64_t id = 1; accept_order(id); id++)
        usleep(random_below(4) == 0 ? 1000 : 20000 + random_below(90000));
    return EXIT_FAILURE;
}
