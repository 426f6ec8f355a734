/* What code ranges cost a runtime. Each command is `NAME COUNT`, and uses fresh addresses. */
#include <fcntl.h>
#include <poll.h>
#include <ringside.h>
#include <unistd.h>

#include "tests/bench/measure.h"

#define BASE 0x10000000
#define STRIDE 64
#define NAME_BYTES 32

static struct ringside_code_heap *heap;
static size_t range_count;
static int perf_map;

/* Names are made beforehand, since a runtime has them anyway. Each has 24 characters. */
static char *make_names(size_t count)
{
    char *names = calloc(count + 1, NAME_BYTES);
    for (size_t i = 0; i < count; i++)
        snprintf(names + i * NAME_BYTES, NAME_BYTES, "App.Type.Method_%08u", (unsigned)(range_count + i));
    return names;
}

static void *next_start(void)
{
    return (void *)(BASE + range_count++ * STRIDE);
}

static void add(const char *name)
{
    if (ringside_code_add(heap, RINGSIDE_CODE_METHOD, next_start(), STRIDE - 8, name) != 0)
        abort();
}

/* What a runtime does for perf: a line, written at once so that a crash loses nothing. */
static void write_line(const char *name)
{
    char line[128];
    if (write(perf_map, line,
              (size_t)snprintf(line, sizeof line, "%zx %x %s\n", (size_t)next_start(), STRIDE - 8, name)) < 0)
        abort();
}

static void time_calls(void (*call)(const char *name), size_t count)
{
    char *names = make_names(count);
    int64_t before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    for (size_t i = 0; i < count; i++)
        call(names + i * NAME_BYTES);
    printf("{\"cpu_ns\":%lld}\n", (long long)(clock_ns(CLOCK_THREAD_CPUTIME_ID) - before));
    free(names);
}

static int by_value(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

/* Adds a range about every 60 microseconds until the next command comes, and gives the spread of their wall times. */
static void time_each_add(size_t most)
{
    int64_t *times = calloc(most + 1, sizeof *times);
    size_t count = 0;
    do {
        int64_t before = clock_ns(CLOCK_MONOTONIC);
        add("App.Type.AddedMeanwhile");
        times[count++] = clock_ns(CLOCK_MONOTONIC) - before;
        sleep_ns(10000);
    } while (count < most && poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0) == 0);
    qsort(times, count, sizeof *times, by_value);
    printf("{\"count\":%zu,\"p999_ns\":%lld}\n", count, (long long)times[count * 999 / 1000]);
    free(times);
}

/* Its argument is a path for the perf map. */
int main(int argc, char **argv)
{
    perf_map = argc > 1 ? open(argv[1], O_WRONLY | O_CREAT | O_APPEND, 0600) : -1;
    ringside_start(NULL);
    heap = ringside_code_heap_create("bench", (void *)BASE, (size_t)1 << 32);
    puts("{}");
    for (struct bench_command command; read_command(&command);) {
        if (strcmp(command.name, "meanwhile") == 0)
            time_each_add((size_t)command.numbers[0]);
        else if (strcmp(command.name, "stop") != 0)
            time_calls(strcmp(command.name, "add") == 0 ? add : write_line, (size_t)command.numbers[0]);
    }
}
