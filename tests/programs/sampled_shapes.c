/* Workloads whose stacks are known. */
#include <alloca.h>
#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <ringside.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __GLIBC__
#include <execinfo.h>
#endif

#include "tests/programs/sampled_host.h"

RINGSIDE_PROVIDER(sampled, "Test-Sampled");
RINGSIDE_EVENT(sampled, traced, 1, INFO, 0, (str, shape), (bytes, callers));
RINGSIDE_EVENT(sampled, plain, 2, VERBOSE, 0, (u64, number));

#define STEPS 20000

/* Aligned alike, so that the three run at the same speed. */
#define SHARE(name)                                                        \
    DISTINCT __attribute__((aligned(64))) static void name(uint64_t steps) \
    {                                                                      \
        burn(steps);                                                       \
    }
SHARE(sixty)
SHARE(thirty)
SHARE(ten)

/* Turns differ in length, so that they keep step with no timer. */
DISTINCT static void shares(const char *unused)
{
    (void)unused;
    static _Thread_local unsigned seed;
    uint64_t unit = STEPS / 2 + (uint64_t)rand_r(&seed) % STEPS;
    sixty(6 * unit);
    thirty(3 * unit);
    ten(unit);
}

/* With a session it also writes an event that has the callers as libc's own unwinder finds them. */
DISTINCT static void innermost(const char *shape)
{
    if (RINGSIDE_ENABLED(sampled, traced)) {
        void *callers[600];
        int count = 0;
#ifdef __GLIBC__
        count = backtrace(callers, COUNT_OF(callers));
#endif
        RINGSIDE_EMIT(sampled, traced, shape, RINGSIDE_BYTES(callers, (size_t)count * sizeof *callers));
        RINGSIDE_EMIT(sampled, plain, 1);
        usleep(1000);
    }
    burn(STEPS);
}

DISTINCT static int compare_slowly(const void *a, const void *b)
{
    innermost("sorting");
    return *(const int *)a - *(const int *)b;
}

DISTINCT static void sorting(const char *unused)
{
    (void)unused;
    int numbers[] = {5, 3, 8, 1, 9, 2, 7, 4};
    qsort(numbers, COUNT_OF(numbers), sizeof *numbers, compare_slowly);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
DISTINCT static void descend(long depth, size_t frame_bytes, const char *shape)
{
    char *room = alloca(frame_bytes);
    __asm__ volatile("" : : "r"(room) : "memory");
    if (depth > 1)
        descend(depth - 1, frame_bytes, shape);
    else
        innermost(shape);
}

DISTINCT static void deep(const char *depth)
{
    descend(strtol(depth, NULL, 10), 16, "deep");
}

DISTINCT static void wide(const char *unused)
{
    (void)unused;
    descend(4, 40 * KIB, "wide");
}

/* gcc describes such a frame with expressions. */
DISTINCT static void realigned(const char *text)
{
    _Alignas(128) char aligned[256];
    char *room = alloca(strlen(text) + 8);
    __asm__ volatile("" : : "r"(aligned), "r"(room) : "memory");
    innermost("realigned");
}

DISTINCT static void in_handler(int number)
{
    (void)number;
    innermost("signalled");
}

DISTINCT static void signalled(const char *unused)
{
    (void)unused;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = in_handler}, NULL);
    raise(SIGUSR1);
}

/* Through the PLT, libc and the vDSO. */
DISTINCT static void clocks(const char *unused)
{
    (void)unused;
    for (int i = 0; i < 1000; i++)
        time_now(CLOCK_MONOTONIC_COARSE);
}

/* ---- Generated code: a method with a frame, which calls a stub without one and then native code ---- */

#ifdef __x86_64__
/* clang-format off */
static const uint8_t method_code[] = {
    0x55, 0x48, 0x89, 0xE5, 0x53, 0x57, /* push rbp; mov rbp, rsp; push rbx; push rdi */
    0xBB, 0, 0x20, 0, 0,                /* mov ebx, 8192 */
    0xE8, 48, 0, 0, 0,                  /* call the stub */
    0xFF, 0xCB, 0x75, 0xF7,             /* dec ebx; jnz back */
    0xFF, 0xD6, 0x5F, 0x5B, 0x5D, 0xC3, /* call rsi; pop rdi; pop rbx; pop rbp; ret */
};
static const uint8_t stub_code[] = {0x48, 0x0F, 0xAF, 0xC0, 0x48, 0x0F, 0xAF, 0xC0, 0xC3}; /* imul rax, rax twice; ret */
/* clang-format on */
#else
/* stp x29, x30; mov x29, sp; mov x9, 8192; bl the stub; subs x9, 1; b.ne back; blr x1; ldp x29, x30; ret */
static const uint32_t method_code[] = {0xA9BF7BFD, 0x910003FD, 0xD2840009, 0x9400000D, 0xF1000529,
                                       0x54FFFFC1, 0xD63F0020, 0xA8C17BFD, 0xD65F03C0};
static const uint32_t stub_code[] = {0x9B0A7D4A, 0x9B0A7D4A, 0xD65F03C0}; /* mul x10, x10, x10 twice; ret */
#endif

#define STUB_OFFSET 64

DISTINCT static void generated(const char *unused)
{
    (void)unused;
    static char *code;
    if (!code) {
        code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        memcpy(code, method_code, sizeof method_code);
        memcpy(code + STUB_OFFSET, stub_code, sizeof stub_code);
        __builtin___clear_cache(code, code + 4096);
        struct ringside_code_heap *heap = ringside_code_heap_create("test", code, 4096);
        ringside_code_add(heap, RINGSIDE_CODE_METHOD, code, sizeof method_code, "jit_method");
        ringside_code_add(heap, RINGSIDE_CODE_HELPER, code + STUB_OFFSET, sizeof stub_code, "jit_stub");
    }
    ((void (*)(const char *, void (*)(const char *)))(void *)code)("generated", innermost);
}

/* ---- An interpreter with a walker ---- */

static uintptr_t interpreter_return;
static const char *const script[] = {"script_inner", "script_outer"};

DISTINCT static void builtin(void)
{
    store_relaxed(&interpreter_return, (uintptr_t)__builtin_return_address(0));
    innermost("interpreted");
}

static void walk_script(struct ringside_frame *frame, void *context)
{
    const char *name;
    if (frame->pc != load_relaxed(&interpreter_return) || ringside_frame_read(frame, 8, &name, sizeof name) != -EFAULT)
        return;
    for (uint32_t i = 0; i < COUNT_OF(script); i++)
        if (ringside_frame_read(frame, (uintptr_t)context + i * sizeof name, &name, sizeof name) == 0)
            ringside_frame_add(frame, &(struct ringside_frame_name){sizeof(struct ringside_frame_name), name, "scripts",
                                                                    "main.script", "interpreter", 10 + i});
}

DISTINCT static void interpreted(const char *unused)
{
    (void)unused;
    static bool added;
    for (int attempt = exchange(&added, true) ? 2 : 0; attempt < 2; attempt++)
        if (ringside_walker_add(walk_script, (void *)script) != (attempt ? -EEXIST : 0))
            abort();
    builtin();
}

bool remove_script_walker(void)
{
    return ringside_walker_remove(walk_script, NULL) == -ENOENT &&
           ringside_walker_remove(walk_script, (void *)script) == 0;
}

/* ---- Blocked ---- */

/* A frame pointer that nothing below it saves, and that the kernel does not tell. */
#ifndef __clang__
__attribute__((optimize("no-omit-frame-pointer")))
#endif
DISTINCT static void
polling(const char *milliseconds)
{
    char room[200];
    __asm__ volatile("" : : "r"(room) : "memory");
    if (poll(NULL, 0, milliseconds[0] ? (int)strtol(milliseconds, NULL, 10) : -1) < 0 && errno == EINTR)
        fetch_add(&counts.interruptions, 1);
}

/* The same, with a frame whose size varies, and a caller that calls it through a pointer. */
DISTINCT static void hidden(const char *text)
{
    char *room = memset(alloca(strlen(text) + 500), 0, 500);
    __asm__ volatile("" : : "r"(room) : "memory");
    if (poll(NULL, 0, -1) < 0 && errno == EINTR)
        fetch_add(&counts.interruptions, 1);
}

DISTINCT static void waiting(const char *unused)
{
    (void)unused;
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&lock);
    pthread_cond_wait(&never, &lock);
    pthread_mutex_unlock(&lock);
}

DISTINCT static void bursts(const char *unused)
{
    (void)unused;
    sixty(10 * STEPS);
    polling("1");
}

DISTINCT static void library(const char *path)
{
    void (*call)(void (*)(const char *), const char *) = dlsym(dlopen(path, RTLD_NOW), "call_back");
    for (int i = 0; i < 100; i++)
        call(innermost, "library");
}

/* Each of the libraries, between colons, comes to lie where the last one was. */
DISTINCT static void swapping(const char *list)
{
    char *paths = strdup(list);
    for (char *rest = paths, *path; (path = strsep(&rest, ":"));) {
        void *loaded = dlopen(path, RTLD_NOW);
        void (*call)(void (*)(const char *), const char *) = dlsym(loaded, "call_back");
        call(innermost, "swapping");
        dlclose(loaded);
    }
    free(paths);
}

const struct workload shapes[] = {
    {"shares", shares, 0},
    {"small", shares, 16 * KIB},
    {"sorting", sorting, 0},
    {"deep", deep, 0},
    {"wide", wide, MIB},
    {"realigned", realigned, 0},
    {"signalled", signalled, 0},
    {"clocks", clocks, 0},
    {"generated", generated, 0},
    {"interpreted", interpreted, 0},
    {"polling", polling, 0},
    {"hidden", hidden, 0},
    {"waiting", waiting, 0},
    {"bursts", bursts, 0},
    {"library", library, 0},
    {"swapping", swapping, 0},
    {0},
};
