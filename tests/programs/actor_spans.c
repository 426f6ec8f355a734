/* Commands for spans, activities, counters and threads' names. */
#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "actor.h"

RINGSIDE_PROVIDER(spans, "Test-Spans");
RINGSIDE_SPAN(spans, step, 1, INFO, 0, (u64, number));
RINGSIDE_SPAN(spans, titled, 2, INFO, 0, (str, title));

RINGSIDE_PROVIDER(cells, "Test-Cells");
RINGSIDE_COUNTER(cells, total, 1, INFO, 0x1);
RINGSIDE_GAUGE(cells, level, 2, INFO, 0x2);

static struct ringside_span spans[64];

/* begin SLOT [TITLE]: a `step` with the slot's number, or else a `titled`. Returns how many values were evaluated. */
static long long begin(char **words)
{
    int evaluations = 0;
    if (words[1][0])
        RINGSIDE_SPAN_BEGIN(&spans[number(words[0])], spans, titled, (evaluations++, words[1]));
    else
        RINGSIDE_SPAN_BEGIN(&spans[number(words[0])], spans, step, (evaluations++, number(words[0])));
    return evaluations;
}

static long long end(char **words)
{
    RINGSIDE_SPAN_END(&spans[number(words[0])]);
    return 0;
}

static struct ringside_activity handed_over;
static struct ringside_span *span_handed_over;

static void *go_on_and_end(void *unused)
{
    RINGSIDE_ACTIVITY_SCOPE(handed_over);
    RINGSIDE_EMIT(test, alarm, "elsewhere");
    RINGSIDE_SPAN_END(span_handed_over);
    return unused;
}

/* hand-over SLOT: detaches the span. Another thread writes an event in it, and ends it. */
static long long hand_over(char **words)
{
    span_handed_over = &spans[number(words[0])];
    handed_over = ringside_span_detach(span_handed_over);
    run_threads(1, go_on_and_end);
    return 0;
}

/* spans COUNT DEPTH: so many times, nests that many. Their numbers count up. */
static void nest_spans(uint64_t *next, uint64_t depth)
{
    RINGSIDE_SPAN_SCOPE(spans, step, (*next)++);
    if (depth > 1)
        nest_spans(next, depth - 1);
}

static long long many_spans(char **words)
{
    uint64_t next = 0;
    for (uint64_t i = 0; i < number(words[0]); i++)
        nest_spans(&next, number(words[1]));
    return 0;
}

/* leak-spans COUNT: begins that many, and never ends them. */
static long long leak_spans(char **words)
{
    for (uint64_t i = 0; i < number(words[0]); i++) {
        struct ringside_span span;
        RINGSIDE_SPAN_BEGIN(&span, spans, step, i);
        ringside_span_detach(&span);
    }
    return 0;
}

/* Each way of using an event against its role. Returns how many were refused. */
static long long misuse(char **words)
{
    (void)words;
    struct ringside_span span;
    uint64_t payload = 0;
    int refused = (ringside_write(RINGSIDE_EVENT_OF(spans, step), &payload, 8) == -EINVAL) +
                  (ringside_write_gather(RINGSIDE_EVENT_OF(spans, step), &(struct iovec){&payload, 8}, 1) == -EINVAL) +
                  (ringside_reserve(RINGSIDE_EVENT_OF(cells, total), 8) == NULL) +
                  (ringside_span_begin(&span, RINGSIDE_EVENT_OF(test, plain), NULL, 0) == -EINVAL) +
                  (ringside_counter_add(RINGSIDE_EVENT_OF(cells, level), 1) == -EINVAL) +
                  (ringside_gauge_set(RINGSIDE_EVENT_OF(test, plain), 1) == -EINVAL);
    ringside_span_end(&span);
    ringside_span_end(NULL);
    return refused;
}

/* define-counter ID NAME: a counter of any name, which counts to ID. */
static long long define_counter(char **words)
{
    static struct ringside_provider *provider;
    provider = provider ? provider : ringside_provider_create("Test-Named");
    struct ringside_event_options options = {
        .size = sizeof options, .id = (uint32_t)number(words[0]), .name = words[1], .role = RINGSIDE_ROLE_COUNTER};
    return ringside_counter_add(ringside_event_create(provider, &options), options.id);
}

/* define-roles COUNT: a span and so many counters, at run time; the n-th counts to n. Returns how many it got. */
static long long define_roles(char **words)
{
    struct ringside_provider *provider = ringside_provider_create("Test-Defined");
    struct ringside_field field = {RINGSIDE_TYPE_U8, "byte"};
    struct ringside_event_options options = {
        .size = sizeof options, .name = "work", .fields = &field, .field_count = 1, .role = RINGSIDE_ROLE_SPAN};
    struct ringside_span span;
    ringside_span_begin(&span, ringside_event_create(provider, &options), "\7", 1);
    ringside_span_end(&span);

    char name[32];
    options = (struct ringside_event_options){.size = sizeof options, .name = name, .role = RINGSIDE_ROLE_COUNTER};
    long long made = 0;
    for (options.id = 1; options.id <= number(words[0]); options.id++) {
        snprintf(name, sizeof name, "c%u", options.id);
        made += ringside_counter_add(ringside_event_create(provider, &options), options.id) == 0;
    }
    ringside_provider_destroy(provider);
    return made;
}

/* activity [TRACEPARENT | new]: makes it current, or none. */
static long long activity(char **words)
{
    struct ringside_activity next = {0};
    int error = 0;
    if (strcmp(words[0], "new") == 0)
        next = ringside_activity_create();
    else if (words[0][0])
        error = ringside_activity_parse(&next, words[0]);
    if (!error)
        ringside_activity_switch(next);
    return error;
}

/* Prints the current activity's traceparent on a line before the answer. */
static long long traceparent(char **words)
{
    (void)words;
    char text[RINGSIDE_TRACEPARENT_BYTES];
    struct ringside_activity current = ringside_activity_current();
    int error = ringside_activity_format(&current, text);
    puts(text);
    return error;
}

static volatile sig_atomic_t signals_taken;

static void span_in_handler(int signal)
{
    (void)signal;
    RINGSIDE_ACTIVITY_SCOPE(ringside_activity_create());
    RINGSIDE_SPAN_SCOPE(spans, titled, "handler");
    RINGSIDE_COUNTER_ADD(cells, total, 1);
    signals_taken++;
}

/* spans-under-signals SIGNALS MOST: the n-th has the activity whose bytes are all n % 255 + 1. Returns how many. */
static long long spans_under_signals(char **words)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = span_in_handler, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 50}, {0, 50}}, NULL);
    uint64_t count = 0;
    for (; (uint64_t)signals_taken < number(words[0]) && count < number(words[1]); count++) {
        struct ringside_activity own = {0};
        memset(own.id, (int)(count % 255 + 1), sizeof own.id);
        RINGSIDE_ACTIVITY_SCOPE(own);
        RINGSIDE_SPAN_SCOPE(spans, step, count);
        RINGSIDE_COUNTER_ADD(cells, total, 1);
    }
    signal(SIGALRM, SIG_IGN);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    return (long long)count;
}

static long long add(char **words)
{
    RINGSIDE_COUNTER_ADD(cells, total, number(words[0]));
    return 0;
}

static long long set(char **words)
{
    RINGSIDE_GAUGE_SET(cells, level, strtod(words[0], NULL));
    return 0;
}

static _Atomic uint64_t counted, counting;
static _Atomic bool started;

static void *count_or_start(void *index)
{
    if (!index) {
        while (counting < 4)
            sched_yield();
        ringside_start(NULL);
        started = true;
        return NULL;
    }
    uint64_t own = 0;
    for (counting++; !started || own % 1000 != 0; own++) {
        RINGSIDE_COUNTER_ADD(cells, total, 1);
        RINGSIDE_GAUGE_ADD(cells, level, 0.5);
    }
    counted += own;
    return NULL;
}

/* Four threads count while a fifth starts the agent. Returns how often they did. */
static long long count_while_starting(char **words)
{
    (void)words;
    run_threads(5, count_or_start);
    return (long long)counted;
}

/* A child counts once and has a span. The parent moves the gauge at once, and has a span too. Returns the pid. */
static long long fork_and_count(char **words)
{
    (void)words;
    pid_t child = fork();
    if (child == 0)
        RINGSIDE_COUNTER_ADD(cells, total, 1);
    else
        RINGSIDE_GAUGE_SET(cells, level, -1);
    {
        RINGSIDE_ACTIVITY_SCOPE(ringside_activity_create());
        RINGSIDE_SPAN_SCOPE(spans, titled, "forked");
    }
    if (child == 0)
        _exit(0);
    return waitpid(child, NULL, 0);
}

static long long give_name(char **words)
{
    return ringside_thread_set_name(words[0]);
}

static long long give_kernel_name(char **words)
{
    return -pthread_setname_np(pthread_self(), words[0]);
}

static char **thread_words;
static _Atomic long thread_id;

static void *live(void *unused)
{
    const char *way = thread_words[0], *name = thread_words[1];
    bool stays = strcmp(way, "idle") == 0;
    if (strcmp(way, "late") == 0)
        RINGSIDE_EMIT(test, plain);
    if (strcmp(way, "given") == 0)
        ringside_thread_set_name(name);
    else
        pthread_setname_np(pthread_self(), name);
    if (!stays)
        RINGSIDE_EMIT(test, plain);
    thread_id = syscall(SYS_gettid);
    if (stays)
        pause();
    return unused;
}

/* thread early|late|given|idle NAME: one that is named before or after it writes, or never writes. Returns its tid. */
static long long named_thread(char **words)
{
    pthread_t thread;
    thread_words = words;
    thread_id = 0;
    pthread_create(&thread, NULL, live, NULL);
    if (strcmp(words[0], "idle") != 0)
        pthread_join(thread, NULL);
    while (!thread_id)
        sched_yield();
    return thread_id;
}

const struct command span_commands[] = {
    {"begin", begin},
    {"end-span", end},
    {"hand-over", hand_over},
    {"spans", many_spans},
    {"leak-spans", leak_spans},
    {"misuse", misuse},
    {"define-counter", define_counter},
    {"define-roles", define_roles},
    {"activity", activity},
    {"traceparent", traceparent},
    {"spans-under-signals", spans_under_signals},
    {"count", add},
    {"set", set},
    {"count-while-starting", count_while_starting},
    {"fork-and-count", fork_and_count},
    {"name", give_name},
    {"kernel-name", give_kernel_name},
    {"thread", named_thread},
    {NULL, NULL},
};
