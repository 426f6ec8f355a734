/* Commands for code heaps. A heap is known by the number that `heap` returned, and a kind by its enum value. */
#include <errno.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "actor.h"

#define MAX_HEAPS 4096
#define MAX_TABLE 64

static struct ringside_code_heap *heaps[MAX_HEAPS];
static size_t heap_count;

static struct ringside_code_heap *heap_of(const char *word)
{
    return heaps[number(word)];
}

static enum ringside_code_kind kind_of(const char *word)
{
    return (enum ringside_code_kind)number(word);
}

/* heap NAME BASE SIZE */
static long long create_heap(char **words)
{
    heaps[heap_count] = ringside_code_heap_create(words[0], address(words[1]), number(words[2]));
    return heaps[heap_count] ? (long long)heap_count++ : -errno;
}

static long long destroy_heap(char **words)
{
    ringside_code_heap_destroy(heap_of(words[0]));
    return 0;
}

static long long set_end(char **words)
{
    return ringside_code_heap_set_end(heap_of(words[0]), address(words[1]));
}

/* add HEAP KIND START SIZE NAME */
static long long add(char **words)
{
    return ringside_code_add(heap_of(words[0]), kind_of(words[1]), address(words[2]), number(words[3]), words[4]);
}

/* add-detailed HEAP START NAME PRECOMPILED: a method of 0x100 bytes, with a call inlined from 0x10 to 0x20. */
static long long add_detailed(char **words)
{
    static const struct ringside_code_line lines[] = {
        {0x00, 10, "outer.src", NULL},
        {0x10, 3, "inner.src", "inlined"},
        {0x10, 11, "outer.src", NULL},
        {0x20, 12, "outer.src", NULL},
    };
    struct ringside_code_options options = {
        sizeof options, (int)number(words[3]), "optimized", "library", 77, lines, 4};
    return ringside_code_add_with(heap_of(words[0]), RINGSIDE_CODE_METHOD, address(words[1]), 0x100, words[2],
                                  &options);
}

/* add-many HEAP START COUNT: methods of 16 bytes, named method_0 and so on. */
static long long add_many(char **words)
{
    int error = 0;
    for (size_t i = 0; i < number(words[2]) && !error; i++) {
        char name[32];
        snprintf(name, sizeof name, "method_%zu", i);
        error =
            ringside_code_add(heap_of(words[0]), RINGSIDE_CODE_METHOD, (char *)address(words[1]) + 16 * i, 16, name);
    }
    return error;
}

static long long move(char **words)
{
    return ringside_code_move(heap_of(words[0]), kind_of(words[1]), address(words[2]), address(words[3]));
}

static long long remove_range(char **words)
{
    return ringside_code_remove(heap_of(words[0]), kind_of(words[1]), address(words[2]));
}

/* map SIZE: returns the address of memory in which byte n is n % 251. */
static long long map(char **words)
{
    size_t size = number(words[0]);
    uint8_t *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(i % 251);
    return (long long)(uintptr_t)bytes;
}

static atomic_uintptr_t table[MAX_TABLE];

static int enumerate_table(struct ringside_code_heap *heap, void *context)
{
    (void)context;
    int error = 0;
    for (size_t i = 0; i < MAX_TABLE && table[i] && !error; i++)
        error = ringside_code_add(heap, RINGSIDE_CODE_BLOCK, (void *)table[i], 0, "enumerated block");
    return error;
}

/* table HEAP START...: from now on the heap's enumerator gives blocks of size 0 at these addresses. */
static long long set_table(char **words)
{
    for (size_t i = 0; i < 12; i++)
        table[i] = number(words[i + 1]);
    return ringside_code_heap_set_enumerator(heap_of(words[0]), enumerate_table, NULL);
}

static struct ringside_code_heap *stirred_heap;
static pthread_t stirrers[2];
static atomic_bool stirring;

static void *stir(void *first_seed)
{
    unsigned seed = (unsigned)(uintptr_t)first_seed;
    /* So few that they fit in the agent's memory, however slow the server is. */
    for (int call = 0; call < 40000 && stirring; call++) {
        char *start = (char *)0x100000 + (size_t)(rand_r(&seed) % 2000) * 32;
        char *other = (char *)0x100000 + (size_t)(rand_r(&seed) % 2000) * 32;
        enum ringside_code_kind kind = (enum ringside_code_kind)(1 + rand_r(&seed) % 4);
        int choice = rand_r(&seed) % 4;
        if (choice < 2)
            ringside_code_add(stirred_heap, kind, start, kind == RINGSIDE_CODE_STUB ? 8 : rand_r(&seed) % 6 * 24,
                              "stirred");
        else if (choice == 2)
            ringside_code_move(stirred_heap, kind, start, other);
        else
            ringside_code_remove(stirred_heap, kind, start);
        if (call % 16 == 0)
            nanosleep(&(struct timespec){0, 100000}, NULL);
    }
    return NULL;
}

/* stir HEAP: two threads add, move and remove at random from 0x100000 on, until `settle`. */
static long long start_stirring(char **words)
{
    stirred_heap = heap_of(words[0]);
    stirring = true;
    for (uintptr_t i = 0; i < 2; i++)
        pthread_create(&stirrers[i], NULL, stir, (void *)(i + 1));
    return 0;
}

static long long settle(char **words)
{
    (void)words;
    stirring = false;
    return pthread_join(stirrers[0], NULL) + pthread_join(stirrers[1], NULL);
}

const struct command code_commands[] = {
    {"heap", create_heap}, {"destroy", destroy_heap},      {"end", set_end},
    {"add", add},          {"add-detailed", add_detailed}, {"add-many", add_many},
    {"move", move},        {"remove", remove_range},       {"map", map},
    {"table", set_table},  {"stir", start_stirring},       {"settle", settle},
    {NULL, NULL},
};
