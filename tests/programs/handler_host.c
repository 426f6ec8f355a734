/*
 * handler_host LIBRARY: loads the agent with dlopen, where glibc would allocate thread-local storage on first use. Then
 * each of its threads writes its very first event in a signal handler. It prints how often the handlers allocated.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <ringside.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>

#define THREADS 20

static _Thread_local volatile bool is_in_handler;
static volatile sig_atomic_t allocations;
static struct ringside_event *event;
static __typeof__(ringside_write) *write_event;

void *libc_malloc(size_t size) __asm__("__libc_malloc");
void *libc_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *counted_malloc(size_t size) __asm__("malloc");
void *counted_calloc(size_t count, size_t size) __asm__("calloc");

void *counted_malloc(size_t size)
{
    if (is_in_handler)
        allocations++;
    return libc_malloc(size);
}

void *counted_calloc(size_t count, size_t size)
{
    if (is_in_handler)
        allocations++;
    return libc_calloc(count, size);
}

static void write_in_handler(int signal_number)
{
    is_in_handler = true;
    write_event(event, NULL, 0);
    if (signal_number == SIGUSR2)
        counted_malloc(1);
    is_in_handler = false;
}

static void *signal_self(void *unused)
{
    raise(SIGUSR1);
    return unused;
}

int main(int argc, char **argv)
{
    /* glibc allocates room for a thread's keys beyond the first 32. */
    for (int i = 0; i < 40; i++)
        pthread_key_create(&(pthread_key_t){0}, NULL);
    void *agent = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
    if (!agent)
        return 2;
    __typeof__(ringside_start) *start;
    __typeof__(ringside_provider_create) *create_provider;
    __typeof__(ringside_event_create) *create_event;
    *(void **)&start = dlsym(agent, "ringside_start");
    *(void **)&create_provider = dlsym(agent, "ringside_provider_create");
    *(void **)&create_event = dlsym(agent, "ringside_event_create");
    *(void **)&write_event = dlsym(agent, "ringside_write");

    struct ringside_event_options options = {.size = sizeof options, .name = "signalled"};
    event = create_event(create_provider("Test-Handler"), &options);
    start(NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = write_in_handler}, NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = write_in_handler}, NULL);
    for (int i = 0; i < THREADS; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, signal_self, NULL);
        pthread_join(thread, NULL);
    }
    printf("%d\n", (int)allocations);
    /* To show that an allocation would have been seen. */
    raise(SIGUSR2);
    printf("%d\n", (int)allocations);
}
