/* Commands for listeners, and for what their callbacks may get up to. */
#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "actor.h"
#include "record_json.h"

static struct ringside_listener *listeners[RINGSIDE_MAX_LISTENERS + 2];
static _Atomic long long calls;

static struct ringside_listener **slot(const char *word)
{
    return &listeners[number(word)];
}

static void count(const struct ringside_record *record, void *context)
{
    (void)record, (void)context;
    calls++;
    errno = EDOM;
}

static void echo(const struct ringside_record *record, void *context)
{
    count(record, context);
    RINGSIDE_EMIT(test, alarm, "echo");
}

/* At a `plain`: takes each of the agent's locks, and has an event of a new provider written. */
static void build(const struct ringside_record *record, void *context)
{
    count(record, context);
    if (strcmp(record->event, "plain") != 0 && strcmp(record->event, "load") != 0)
        return;
    struct ringside_provider *provider = ringside_provider_create("Test-Built");
    struct ringside_event_options options = {.size = sizeof options, .name = "built"};
    ringside_write(ringside_event_create(provider, &options), NULL, 0);
    ringside_provider_destroy(provider);
    ringside_code_heap_destroy(ringside_code_heap_create("built", NULL, 0));
    ringside_listener_close(ringside_listener_create(count, NULL));
}

static void close_self(const struct ringside_record *record, void *context)
{
    count(record, context);
    ringside_listener_close(record->listener);
}

static void exit_thread(const struct ringside_record *record, void *context)
{
    count(record, context);
    pthread_exit(NULL);
}

static struct ringside_listener *listen_to_tests(ringside_listener_callback *callback, void *context)
{
    struct ringside_listener *listener = ringside_listener_create(callback, context);
    if (ringside_listener_subscribe(listener, "Test-Events", 0, 0) != 0)
        abort();
    return listener;
}

/* listen SLOT count|echo|build|close-self|exit-thread|PATH. It prints its records to a path. */
static long long open_listener(char **words)
{
    static const struct {
        const char *name;
        ringside_listener_callback *callback;
    } ways[] = {
        {"count", count}, {"echo", echo}, {"build", build}, {"close-self", close_self}, {"exit-thread", exit_thread},
    };
    ringside_listener_callback *callback = print_record;
    for (size_t i = 0; i < sizeof ways / sizeof ways[0]; i++)
        callback = strcmp(ways[i].name, words[1]) == 0 ? ways[i].callback : callback;
    *slot(words[0]) = ringside_listener_create(callback, callback == print_record ? fopen(words[1], "ae") : NULL);
    return *slot(words[0]) ? 0 : -errno;
}

/* subscribe SLOT PATTERN [LEVEL [KEYWORDS]] */
static long long subscribe(char **words)
{
    return ringside_listener_subscribe(*slot(words[0]), words[1], (int)number(words[2]), number(words[3]));
}

static long long unsubscribe(char **words)
{
    return ringside_listener_unsubscribe(*slot(words[0]), words[1]);
}

static long long close_listener(char **words)
{
    ringside_listener_close(*slot(words[0]));
    return 0;
}

static long long missed(char **words)
{
    return (long long)ringside_listener_missed(*slot(words[0]));
}

static long long count_calls(char **words)
{
    (void)words;
    return calls;
}

static long long errno_after_write(char **words)
{
    (void)words;
    errno = ERANGE;
    RINGSIDE_EMIT(test, plain);
    return errno;
}

static void *write_once(void *unused)
{
    RINGSIDE_EMIT(test, plain);
    return unused;
}

static long long write_in_thread(char **words)
{
    (void)words;
    run_threads(1, write_once);
    return 0;
}

/* ---- Closing while callbacks run ---- */

struct watched {
    _Atomic int inside, calls;
    _Atomic bool closed;
};

static _Atomic long long violations;
static _Atomic bool racing;
static uint64_t race_rounds;

static void linger(const struct ringside_record *record, void *context)
{
    struct watched *watched = context;
    watched->inside++;
    violations += watched->closed || strcmp(record->provider, "Test-Events") != 0;
    watched->calls++;
    usleep(20);
    watched->inside--;
}

static void *race(void *index)
{
    while (index && racing) {
        RINGSIDE_EMIT(test, plain);
        usleep(1);
    }
    for (uint64_t round = 0; !index && round < race_rounds; round++) {
        struct watched *watched = calloc(1, sizeof *watched);
        struct ringside_listener *listener = listen_to_tests(linger, watched);
        while (!watched->calls)
            usleep(1);
        ringside_listener_close(listener);
        watched->closed = true;
        violations += watched->inside;
        /* It takes the same slot, and must get nothing that was meant for the last. */
        listener = ringside_listener_create(linger, watched);
        usleep(1);
        ringside_listener_close(listener);
        free(watched);
    }
    racing = false;
    return NULL;
}

/* race-close ROUNDS: returns how often a callback ran after its listener's close had returned. */
static long long race_close(char **words)
{
    race_rounds = number(words[0]);
    racing = true;
    run_threads(4, race);
    return violations;
}

static pthread_barrier_t both_inside;

static void close_the_other(const struct ringside_record *record, void *own)
{
    uint64_t thread = ringside_record_field(record, "thread")->as_unsigned;
    if (thread != (uintptr_t)own)
        return;
    pthread_barrier_wait(&both_inside);
    ringside_listener_close(listeners[1 - thread]);
    calls++;
}

static void *write_own_number(void *index)
{
    RINGSIDE_EMIT(test, numbered, (uintptr_t)index, 0);
    return NULL;
}

/* Two callbacks, running at once, close each other's listeners. Returns how many came back. */
static long long cross_close(char **words)
{
    (void)words;
    pthread_barrier_init(&both_inside, NULL, 2);
    for (uintptr_t i = 0; i < 2; i++)
        listeners[i] = listen_to_tests(close_the_other, (void *)i);
    run_threads(2, write_own_number);
    return calls;
}

/* ---- Forks and signals ---- */

static sem_t is_blocked, may_go_on;
static pid_t forked = -1;

static void block_or_fork(const struct ringside_record *record, void *context)
{
    count(record, context);
    if (strcmp(record->event, "plain") == 0) {
        sem_post(&is_blocked);
        sem_wait(&may_go_on);
    } else if (strcmp(record->event, "alarm") == 0) {
        forked = fork();
    }
}

/* Forks in a callback while another thread is in one too. The child exits with the calls that it has seen. */
static long long fork_in_callback(char **words)
{
    (void)words;
    pthread_t thread;
    sem_init(&is_blocked, 0, 0);
    sem_init(&may_go_on, 0, 0);
    struct ringside_listener *listener = listen_to_tests(block_or_fork, NULL);
    pthread_create(&thread, NULL, write_once, NULL);
    sem_wait(&is_blocked);
    RINGSIDE_EMIT(test, alarm, "fork");
    if (forked == 0) {
        RINGSIDE_EMIT(test, padded, 0, 0, "in the child");
        ringside_listener_close(listener);
        RINGSIDE_EMIT(test, padded, 0, 1, "unheard");
        _exit((int)calls);
    }
    int status = 0;
    waitpid(forked, &status, 0);
    sem_post(&may_go_on);
    pthread_join(thread, NULL);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static _Atomic long long written, from_handlers;

static void write_numbered_text(uint64_t value)
{
    const char *texts[] = {"even", "an odd number"};
    RINGSIDE_EMIT(test, padded, 0, value, texts[value % 2]);
    written++;
}

static void write_in_handler(int signal)
{
    (void)signal;
    write_numbered_text((uint64_t)from_handlers++);
}

static void check_text(const struct ringside_record *record, void *context)
{
    count(record, context);
    bool is_even = ringside_record_field(record, "number")->as_unsigned % 2 == 0;
    violations += strcmp(ringside_record_field(record, "text")->as_text, is_even ? "even" : "an odd number") != 0;
}

/* listen-under-signals SIGNALS: returns how many records were wrong or missing. */
static long long listen_under_signals(char **words)
{
    struct ringside_listener *listener = listen_to_tests(check_text, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = write_in_handler, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 50}, {0, 50}}, NULL);
    for (uint64_t value = 0; (uint64_t)from_handlers < number(words[0]); value++)
        write_numbered_text(value);
    signal(SIGALRM, SIG_IGN);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    ringside_listener_close(listener);
    return violations + llabs(written - calls);
}

const struct command listener_commands[] = {
    {"listen", open_listener},
    {"subscribe", subscribe},
    {"unsubscribe", unsubscribe},
    {"close-listener", close_listener},
    {"missed", missed},
    {"calls", count_calls},
    {"errno-after-write", errno_after_write},
    {"write-in-thread", write_in_thread},
    {"race-close", race_close},
    {"cross-close", cross_close},
    {"fork-in-callback", fork_in_callback},
    {"listen-under-signals", listen_under_signals},
    {NULL, NULL},
};
