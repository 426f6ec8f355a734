/* A host for the tests of filters, summaries and triggers. It is directed as the actor is. */
#include <fcntl.h>
#include <math.h>
#include <ringside.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

RINGSIDE_PROVIDER(service, "Test-Service");
RINGSIDE_EVENT(service, edges, 1, INFO, 0, (i8, tiny), (u64, wide), (str, text), (i64, whole), (f32, single),
               (f64, real), (bool, flag), (u32, level));
RINGSIDE_EVENT(service, fixed, 2, WARNING, 0, (u64, whole), (i64, wide), (f64, real), (ptr, text));
RINGSIDE_EVENT(service, measured, 3, INFO, 0, (i64, whole), (str, label), (f64, real), (u64, number));
RINGSIDE_EVENT(service, step, 4, INFO, 0, (u64, number));
RINGSIDE_SPAN(service, request, 5, INFO, 0, (u64, number));
RINGSIDE_SPAN(service, query, 6, INFO, 0, (u64, number));
RINGSIDE_COUNTER(service, served, 7, INFO, 0);
RINGSIDE_GAUGE(service, backlog, 8, INFO, 0);

#define PICK(array) ((array)[(size_t)rand_r(&seed) % (sizeof(array) / sizeof((array)[0]))])

static unsigned seed = 1;

/* Values at which an inexact comparison would go wrong. */
static void write_edges(uint64_t count)
{
    static const uint64_t bases[] = {0, 128, 1 << 24, UINT64_C(1) << 53, UINT64_C(1) << 63, -(UINT64_C(1) << 53)};
    static const uint64_t offsets[] = {0, 1, 2, UINT64_MAX};
    static const double reals[] = {0,      -0.0,   0.1,     -1,   1.5, 16777216, 0x1p53,
                                   0x1p63, 0x1p64, -0x1p63, 1e30, NAN, INFINITY, -INFINITY};
    static const char *const texts[] = {NULL, "", "a", "ab", "aab", "a*", "b?", "é", "aéb", "\"\\\n", "128"};
    for (uint64_t i = 0; i < count; i++) {
        uint64_t first = PICK(bases), second = PICK(bases);
        first += PICK(offsets);
        second += PICK(offsets);
        double real = PICK(reals), single = PICK(reals);
        const char *text = PICK(texts);
        if (i % 3 == 0)
            RINGSIDE_EMIT(service, fixed, first, (int64_t)second, real, (void *)(uintptr_t)second);
        else
            RINGSIDE_EMIT(service, edges, (int8_t)second, first, text, (int64_t)second, (float)single, real, i % 2,
                          i % 7);
    }
}

/* A few labels are common, and thousands are rare. */
static void write_measures(uint64_t count)
{
    for (uint64_t number = 0; number < count; number++) {
        char label[32];
        int size = rand_r(&seed) % 30, whole = rand_r(&seed) % (1 << size);
        snprintf(label, sizeof label, "label-%d", whole >> size / 2);
        RINGSIDE_EMIT(service, measured, number % 4 ? whole : -whole, label, whole / 7.0, UINT64_MAX - number);
    }
}

/* Odd requests have an activity, and a span inside their own. Every tenth is slow if `pause_us` is not 0. */
static void serve(uint64_t count, uint64_t pause_us)
{
    for (uint64_t number = 0; number < count; number++) {
        RINGSIDE_ACTIVITY_SCOPE(number % 2 ? ringside_activity_create() : ringside_activity_current());
        RINGSIDE_SPAN_SCOPE(service, request, number);
        RINGSIDE_EMIT(service, step, number);
        if (number % 2) {
            RINGSIDE_SPAN_SCOPE(service, query, number);
        }
        if (pause_us && number % 10 == 0)
            usleep((useconds_t)pause_us);
    }
}

/* Writes without end, and notes in a file how many writes have returned. It crashes after `crash_at`, unless that is 0.
 */
static void burst(const char *path, uint64_t crash_at)
{
    struct ringside_code_heap *heap = ringside_code_heap_create("jit", NULL, 0);
    ringside_code_add(heap, RINGSIDE_CODE_METHOD, (void *)0x10000, 0x100, "Cart.total");
    ringside_code_add(heap, RINGSIDE_CODE_METHOD, (void *)0x20000, 0x100, "Cart.checkout");
    volatile uint64_t *written = mmap(NULL, sizeof *written, PROT_WRITE, MAP_SHARED, open(path, O_RDWR), 0);
    for (uint64_t number = 1;; number++) {
        RINGSIDE_EMIT(service, step, number);
        *written = number;
        if (number == crash_at)
            __builtin_trap();
    }
}

int main(void)
{
    ringside_start(NULL);
    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("%d\n", (int)getpid());
    for (char line[512]; fgets(line, sizeof line, stdin); puts("0")) {
        char *rest = line;
        const char *command = strsep(&rest, " \n"), *word = strsep(&rest, " \n");
        uint64_t first = strtoull(word, NULL, 0), second = rest ? strtoull(rest, NULL, 0) : 0;
        if (strcmp(command, "edges") == 0)
            write_edges(first);
        else if (strcmp(command, "measures") == 0)
            write_measures(first);
        else if (strcmp(command, "serve") == 0)
            serve(first, second);
        else if (strcmp(command, "count") == 0)
            RINGSIDE_COUNTER_ADD(service, served, first);
        else if (strcmp(command, "backlog") == 0)
            RINGSIDE_GAUGE_SET(service, backlog, strtod(word, NULL));
        else if (strcmp(command, "burst") == 0)
            burst(word, second);
        else
            abort();
    }
}
