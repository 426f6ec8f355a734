/*
 * A host to take profiles of. It takes commands from its arguments and then from its input, a line each. Code that
 * comes and goes is "red" or "blue", and is only ever called by call_red or call_blue, so each sample shows whether it
 * is right.
 */
#include <dlfcn.h>
#include <inttypes.h>
#include <pthread.h>
#include <ringside.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define CODE_BYTES 4096
#define TURNS 100000
#define MAZE_DEPTH 24

/* Each stays a function of its own. */
#ifdef __clang__
#define DISTINCT __attribute__((noinline))
#else
#define DISTINCT __attribute__((noipa))
#endif

typedef int routine(int turns);

/* Makes a frame, and counts its argument down. */
#ifdef __x86_64__
static const uint8_t countdown[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xcf, 0x75, 0xfc, 0x5d, 0xc3};
#else
static const uint32_t countdown[] = {0xa9bf7bfd, 0x910003fd, 0x71000400, 0x54ffffe1, 0xa8c17bfd, 0xd65f03c0};
#endif

static volatile uint64_t sink;
static char *code;
static struct ringside_code_heap *heap;

static uint64_t nanoseconds(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/* In the thread's own time, so that a busy machine gives as many samples. */
static uint64_t milliseconds(void)
{
    return nanoseconds(CLOCK_THREAD_CPUTIME_ID) / 1000000;
}

static inline __attribute__((always_inline)) void stir(int turns)
{
    for (int i = 0; i < turns; i++)
        sink = sink * 31 + 7; /* the hot line */
}

static DISTINCT int grind(int turns)
{
    stir(turns);
    return 0;
}

static DISTINCT void call_red(routine *callee, uint64_t duration)
{
    for (uint64_t end = milliseconds() + duration; milliseconds() < end;)
        sink += (uint64_t)callee(TURNS);
}

static DISTINCT void call_blue(routine *callee, uint64_t duration)
{
    for (uint64_t end = milliseconds() + duration; milliseconds() < end;)
        sink -= (uint64_t)callee(TURNS);
}

static void *grind_for_ever(void *unused)
{
    pthread_setname_np(pthread_self(), "grinder");
    call_red(grind, UINT32_MAX);
    return unused;
}

/* ---- Generated code, always at one address ---- */

static routine *generate(void)
{
    if (!code) {
        code = mmap(NULL, CODE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        memcpy(code, countdown, sizeof countdown);
        __builtin___clear_cache(code, code + sizeof countdown);
        heap = ringside_code_heap_create("scratch", code, CODE_BYTES);
    }
    return (routine *)(void *)code;
}

static void report(const char *name)
{
    const struct ringside_code_line lines[] = {{0, 7, "helpers.toy", "count_down"}, {0, 3, "colours.toy", NULL}};
    struct ringside_code_options options = {sizeof options, .tier = "tier2", .lines = lines, .line_count = 2};
    if (ringside_code_add_with(heap, RINGSIDE_CODE_METHOD, code, sizeof countdown, name, &options) != 0)
        abort();
}

/* Every few milliseconds the code is freed, and another takes its place. `late` tells of each once it has run a while.
 */
static void reuse(uint64_t duration, int late)
{
    routine *callee = generate();
    for (uint64_t round = 0, end = milliseconds() + duration; milliseconds() < end; round++) {
        void (*call)(routine *, uint64_t) = round % 2 ? call_blue : call_red;
        if (late)
            call(callee, 3);
        report(round % 2 ? "blue" : "red");
        call(callee, late ? 60 : 3);
        ringside_code_remove(heap, RINGSIDE_CODE_METHOD, code);
    }
}

/* ---- Libraries ---- */

/* Returns where its `entry` was. */
static uint64_t visit_library(const char *path, uint64_t duration)
{
    void *library = dlopen(path, RTLD_NOW);
    routine *entry = library ? (routine *)dlsym(library, "entry") : NULL;
    if (!entry)
        abort();
    (strstr(path, "blue") ? call_blue : call_red)(entry, duration);
    dlclose(library);
    return (uintptr_t)entry;
}

/* ---- Stacks that hardly ever repeat ---- */

static DISTINCT void wander(int depth, uint64_t path)
{
    if (depth == 0) {
        grind(TURNS / 20);
    } else if (path & 1) {
        wander(depth - 1, path >> 1);
        sink += 1;
    } else {
        wander(depth - 1, path >> 1);
        sink *= 3;
    }
}

static void walk_maze(uint64_t duration)
{
    for (uint64_t path = 1, end = milliseconds() + duration; milliseconds() < end;)
        for (int i = 0; i < 16; i++, path = path * UINT64_C(6364136223846793005) + 1)
            wander(MAZE_DEPTH, path >> 32);
}

/* `duration` is in milliseconds. */
static uint64_t obey(const char *command, uint64_t duration, const char *text)
{
    pthread_t thread;
    if (strcmp(command, "start") == 0)
        return (uint64_t)ringside_start(NULL);
    if (strcmp(command, "grinder") == 0)
        return (uint64_t)pthread_create(&thread, NULL, grind_for_ever, NULL);
    if (strcmp(command, "library") == 0)
        return visit_library(text, duration);
    if (strcmp(command, "red") == 0 || strcmp(command, "blue") == 0) {
        (command[0] == 'b' ? call_blue : call_red)(grind, duration);
    } else if (strcmp(command, "reuse") == 0 || strcmp(command, "late") == 0) {
        reuse(duration, command[0] == 'l');
    } else if (strcmp(command, "named") == 0) {
        generate();
        report(text);
        call_red(generate(), duration);
    } else if (strcmp(command, "unreported") == 0) {
        call_red(generate(), duration);
        return (uintptr_t)code;
    } else if (strcmp(command, "maze") == 0) {
        walk_maze(duration);
    } else if (strcmp(command, "now") != 0) {
        exit(strcmp(command, "exit") != 0);
    }
    return nanoseconds(CLOCK_REALTIME);
}

static void run(char *line)
{
    const char *command = strsep(&line, " \n"), *duration = strsep(&line, " \n"), *text = strsep(&line, "\n");
    printf("%" PRIu64 "\n", obey(command, duration ? strtoull(duration, NULL, 10) : 0, text ? text : ""));
    fflush(stdout);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        run(argv[i]);
    for (char line[4096]; fgets(line, sizeof line, stdin);)
        run(line);
    return EXIT_SUCCESS;
}
