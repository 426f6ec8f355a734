/* Commands that write events. */
#include <errno.h>
#include <math.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/time.h>
#include <unistd.h>

#include "actor.h"

RINGSIDE_PROVIDER(types, "Test-Types");
RINGSIDE_EVENT(types, every, 1, INFO, 0, (bool, flag), (u8, u8), (u16, u16), (u32, u32), (u64, u64), (i8, i8),
               (i16, i16), (i32, i32), (i64, i64), (f32, f32), (f64, f64), (ptr, pointer), (str, text), (bytes, data));
RINGSIDE_EVENT(types, packed, 2, INFO, 0, (u8, a), (u64, b), (i16, c), (f64, d), (ptr, e), (f32, f), (bool, g));
RINGSIDE_EVENT(types, repeats_a_name, 3, INFO, 0, (u8, twin), (u8, twin));

#define MAX_PADDING 200

static uint64_t event_count, pause_every;
static bool with_padding;

/* emit THREAD COUNT [FIRST] */
static long long emit(char **words)
{
    for (uint64_t i = 0; i < number(words[1]); i++)
        RINGSIDE_EMIT(test, numbered, number(words[0]), number(words[2]) + i);
    return RINGSIDE_ENABLED(test, numbered);
}

/* One event of each level and keyword. */
static long long emit_mixed(char **words)
{
    RINGSIDE_EMIT(test, numbered, 0, 0);
    RINGSIDE_EMIT(test, detail, 7);
    RINGSIDE_EMIT(test, alarm, words[0]);
    RINGSIDE_EMIT(test, plain);
    RINGSIDE_EMIT(types, packed, 1, UINT64_C(0x1122334455), -3, 0.1, address("0xabc"), 0.1F, true);
    return 0;
}

static long long emit_extremes(char **words)
{
    (void)words;
    RINGSIDE_EMIT(types, every, true, UINT8_MAX, UINT16_MAX, UINT32_MAX, UINT64_MAX, INT8_MAX, INT16_MAX, INT32_MAX,
                  INT64_MAX, 0.1F, 1e300, address("0xffffffffffffffff"), "\"\\\n\x01 é \xff",
                  RINGSIDE_BYTES("\0\1\xff\x80", 4));
    RINGSIDE_EMIT(types, every, false, 0, 0, 0, (UINT64_C(1) << 53) - 1, INT8_MIN, INT16_MIN, INT32_MIN, INT64_MIN, NAN,
                  -INFINITY, NULL, NULL, RINGSIDE_BYTES(NULL, 9));
    RINGSIDE_EMIT(types, every, false, 0, 0, 0, UINT64_C(1) << 53, 0, 0, 0, 1 - (INT64_C(1) << 53), INFINITY, 5e-324,
                  NULL, "", RINGSIDE_BYTES("", 0));
    return 0;
}

static long long emit_without_schema(char **words)
{
    (void)words;
    RINGSIDE_EMIT(types, repeats_a_name, 1, 2);
    return 0;
}

static long long count_evaluations(char **words)
{
    (void)words;
    unsigned evaluations = 0;
    RINGSIDE_EMIT(test, detail, ++evaluations);
    return evaluations;
}

/* write WAY SIZE: a `blob` whose payload has SIZE bytes, with byte n of its data being n % 251. */
static long long write_blob(char **words)
{
    static uint8_t payload[2 * RINGSIDE_MAX_PAYLOAD];
    struct ringside_event *event = RINGSIDE_EVENT_OF(test, blob);
    size_t size = number(words[1]);
    memcpy(payload, &(uint32_t){(uint32_t)size - 4}, 4);
    for (size_t i = 4; i < size; i++)
        payload[i] = (uint8_t)((i - 4) % 251);

    if (strcmp(words[0], "flat") == 0)
        return ringside_write(event, payload, size);
    if (strcmp(words[0], "misfit") == 0)
        return ringside_write(event, payload, size - 1);
    if (strcmp(words[0], "gather") == 0) {
        struct iovec parts[] = {
            {payload, 1}, {NULL, 0}, {payload + 1, size / 2}, {payload + 1 + size / 2, size - 1 - size / 2}};
        return ringside_write_gather(event, parts, 4);
    }
    if (strcmp(words[0], "macro") == 0) {
        RINGSIDE_EMIT(test, blob, RINGSIDE_BYTES(payload + 4, size - 4));
        return 0;
    }
    void *place = ringside_reserve(event, size);
    if (!place)
        return -1;
    memcpy(place, payload, size);
    if (strcmp(words[0], "reserve") == 0)
        ringside_commit(place);
    else if (strcmp(words[0], "cancel") == 0)
        ringside_cancel(place);
    return 0;
}

/* nest DEPTH: opens that many reservations, and commits them oldest first. Returns how many it got. */
static long long nest(char **words)
{
    uint64_t *places[8] = {0};
    long long opened = 0;
    for (uint64_t i = 0; i < number(words[0]); i++) {
        places[i] = ringside_reserve(RINGSIDE_EVENT_OF(test, numbered), 16);
        opened += places[i] != NULL;
        if (places[i])
            memcpy(places[i], (uint64_t[]){0, i}, 16);
    }
    for (uint64_t i = 0; i < number(words[0]); i++)
        ringside_commit(places[i]);
    return opened;
}

/* define PROVIDER EVENT FIELD [LEVEL]: defines an event at run time, writes it with the value 5, and destroys it. */
static long long define(char **words)
{
    struct ringside_provider *provider = ringside_provider_create(words[0]);
    if (!provider)
        return -errno;
    struct ringside_field field = {RINGSIDE_TYPE_U8, words[2]};
    struct ringside_event_options options = {
        .size = sizeof options, .name = words[1], .id = 9, .fields = &field, .field_count = 1};
    options.level = (enum ringside_level)number(words[3]);
    struct ringside_event *event = ringside_event_create(provider, &options);
    int result = event ? ringside_write(event, "\5", 1) : -errno;
    if (event && (ringside_event_create(provider, &options) || errno != EEXIST))
        abort();
    ringside_provider_destroy(provider);
    return result;
}

/* define-many: defines events until one is refused, and writes the last. Returns how many there are. */
static long long define_many(char **words)
{
    (void)words;
    struct ringside_provider *provider = ringside_provider_create("Test-Many");
    struct ringside_event *last = NULL;
    for (uint32_t count = 0;; count++) {
        char name[16];
        snprintf(name, sizeof name, "e%u", count);
        struct ringside_event_options options = {.size = sizeof options, .name = name, .id = count};
        struct ringside_event *event = ringside_event_create(provider, &options);
        if (!event)
            return errno == ENOSPC && ringside_write(last, "", 0) == 0 ? (long long)count : -1;
        last = event;
    }
}

/* The text of a `padded` event follows from its numbers, so a test can tell whether it is intact. */
static void emit_one(uint64_t thread, uint64_t count)
{
    char text[MAX_PADDING];
    size_t length = (thread + count) % MAX_PADDING;
    if (!with_padding || count % 2 == 0) {
        RINGSIDE_EMIT(test, numbered, thread, count);
        return;
    }
    memset(text, 'a' + (int)(count % 26), length);
    text[length] = '\0';
    RINGSIDE_EMIT(test, padded, thread, count, text);
}

static void *emit_many(void *thread)
{
    for (uint64_t i = 0; i < event_count; i++) {
        errno = EDOM;
        emit_one((uintptr_t)thread, i);
        if (errno != EDOM)
            abort();
        if (pause_every && i % pause_every == pause_every - 1)
            usleep(4000);
    }
    return NULL;
}

/* threads THREADS COUNT [PAUSE_EVERY] */
static long long threads(char **words)
{
    event_count = number(words[1]);
    pause_every = number(words[2]);
    with_padding = true;
    run_threads(number(words[0]), emit_many);
    return 0;
}

static atomic_uint_fast64_t handler_count;

static void emit_in_handler(int signal_number)
{
    (void)signal_number;
    emit_one(1, handler_count++);
}

/* signals COUNT: writes as thread 0 until a timer's handler has written COUNT events as thread 1. */
static long long signals(char **words)
{
    with_padding = true;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = emit_in_handler, .sa_flags = SA_RESTART}, NULL);
    /* Each writes once while there is sure to be room. */
    uint64_t count = 0;
    emit_one(0, count++);
    raise(SIGALRM);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 50}, {0, 50}}, NULL);
    while (handler_count < number(words[0]))
        emit_one(0, count++);
    signal(SIGALRM, SIG_IGN);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
    return (long long)count + (long long)handler_count;
}

static pthread_key_t farewell_key;
static uint64_t farewell_rounds;
static _Thread_local uint64_t farewells;

/* Its key is newer than the agent's, so it runs after the agent's destructor in each round. */
static void say_farewell(void *thread)
{
    RINGSIDE_EMIT(test, numbered, (uintptr_t)thread - 1, ++farewells);
    if (farewells < farewell_rounds)
        pthread_setspecific(farewell_key, thread);
}

static void *live_briefly(void *thread)
{
    pthread_setspecific(farewell_key, (char *)thread + 1);
    RINGSIDE_EMIT(test, numbered, (uintptr_t)thread, 0);
    return NULL;
}

/* churn COUNT ROUNDS: that many threads in turn. Each writes once, and again in so many rounds of destructors. */
static long long churn(char **words)
{
    farewell_rounds = number(words[1]);
    pthread_key_create(&farewell_key, say_farewell);
    for (uintptr_t i = 0; i < number(words[0]); i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, live_briefly, (void *)i);
        pthread_join(thread, NULL);
    }
    return 0;
}

static void *leave_reservation_open(void *unused)
{
    (void)unused;
    return ringside_reserve(RINGSIDE_EVENT_OF(test, numbered), 16);
}

static long long abandon_in_thread(char **words)
{
    (void)words;
    run_threads(1, leave_reservation_open);
    return 0;
}

static size_t idle_count;
static sem_t has_written; /* a loop that yields would lose a time slice for each thread on a busy machine */

static void *write_and_idle(void *thread)
{
    RINGSIDE_EMIT(test, numbered, (uintptr_t)thread, 0);
    sem_post(&has_written);
    for (;;)
        pause();
    return NULL;
}

/* idlers COUNT: starts threads, numbered from 1, that write once and then sleep for good. */
static long long idlers(char **words)
{
    sem_init(&has_written, 0, 0);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 20);
    for (uint64_t i = 0; i < number(words[0]); i++) {
        pthread_t thread;
        if (pthread_create(&thread, &attributes, write_and_idle, (void *)++idle_count) != 0)
            abort();
        while (sem_wait(&has_written) != 0)
            continue;
    }
    return 0;
}

static useconds_t tick_period, tick_delay;

static void *write_ticks(void *unused)
{
    usleep(tick_delay);
    for (uint64_t count = 0; usleep(tick_period) == 0; count++)
        RINGSIDE_EMIT(test, numbered, 0, count);
    return unused;
}

/* tick PERIOD DELAY: starts a thread that waits, and then writes once a period for good. Both are in milliseconds. */
static long long tick(char **words)
{
    pthread_t thread;
    tick_period = (useconds_t)(1000 * number(words[0]));
    tick_delay = (useconds_t)(1000 * number(words[1]));
    return -pthread_create(&thread, NULL, write_ticks, NULL);
}

const struct command event_commands[] = {
    {"emit", emit},
    {"mixed", emit_mixed},
    {"extremes", emit_extremes},
    {"no-schema", emit_without_schema},
    {"evaluations", count_evaluations},
    {"write", write_blob},
    {"nest", nest},
    {"define", define},
    {"define-many", define_many},
    {"threads", threads},
    {"signals", signals},
    {"churn", churn},
    {"abandon", abandon_in_thread},
    {"idlers", idlers},
    {"tick", tick},
    {NULL, NULL},
};
