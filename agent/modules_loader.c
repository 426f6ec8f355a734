#include "agent/modules_loader.h"

#include <link.h>
#include <pthread.h>
#include <sys/auxv.h>

#include "agent/host.h"

#define MAX_FIRST_MODULES 256
#define FORK_WAIT (100 * MILLISECOND)

/*
 * The loader's lock is not reset by fork. So a fork waits for a thread of ours that holds it, and a child never takes
 * it: one of the host's threads may have held it.
 */
static uint32_t askers, forkers;
static bool is_child;

/* An address in the code of each module that was loaded with the program. */
static uint64_t first_modules[MAX_FIRST_MODULES];
static size_t first_module_count;
static bool first_modules_claimed;

static void before_fork(void)
{
    PRESERVE_ERRNO;
    fetch_add(&forkers, 1);
    int64_t deadline = time_now(CLOCK_MONOTONIC) + FORK_WAIT;
    for (uint32_t count; (count = load_ordered(&askers)) > 0 && time_now(CLOCK_MONOTONIC) < deadline;)
        futex_wait(&askers, count, 100 * MICROSECOND);
}

static void after_fork_in_parent(void)
{
    fetch_sub(&forkers, 1);
}

static void after_fork_in_child(void)
{
    is_child = true;
    askers = 0;
}

/* At load, since a fork before ringside_start counts too. */
__attribute__((constructor)) static void watch_forks(void)
{
    is_child = pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child) != 0;
}

/* dlopen appends to the loader's list, so all up to the loader's own entry came with the program. */
static int note_first_module(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size;
    size_t *count = context;
    if (*count == MAX_FIRST_MODULES || (*count == 0 && (uintptr_t)module->dlpi_phdr != getauxval(AT_PHDR)))
        return 1;
    for (size_t i = 0; i < module->dlpi_phnum; i++)
        if (module->dlpi_phdr[i].p_type == PT_LOAD && (module->dlpi_phdr[i].p_flags & PF_X))
            first_modules[*count] = module->dlpi_addr + module->dlpi_phdr[i].p_vaddr;
    ++*count;
    return getauxval(AT_BASE) == 0 || module->dlpi_addr == getauxval(AT_BASE);
}

static int read_counts(struct dl_phdr_info *module, size_t size, void *counts)
{
    if (size >= offsetof(struct dl_phdr_info, dlpi_subs) + sizeof module->dlpi_subs)
        *(struct loader_counts *)counts = (struct loader_counts){true, module->dlpi_adds, module->dlpi_subs};
    return 1;
}

struct loader_counts loader_ask(void)
{
    struct loader_counts counts = {0};
    if (is_child)
        return counts;
    fetch_add(&askers, 1);
    if (load_ordered(&forkers) == 0) {
        dl_iterate_phdr(read_counts, &counts);
        if (!exchange(&first_modules_claimed, true)) {
            size_t count = 0;
            dl_iterate_phdr(note_first_module, &count);
            store_release(&first_module_count, count); /* pairs with loader_keeps_for_good */
        }
    }
    fetch_sub(&askers, 1);
    return counts;
}

static bool holds(const struct mapping *mapping, uint64_t address)
{
    return mapping->start <= address && address < mapping->end;
}

bool loader_keeps_for_good(const struct mapping *mapping)
{
    for (size_t i = load_acquire(&first_module_count); i-- > 0;)
        if (holds(mapping, first_modules[i]))
            return true;
    return holds(mapping, getauxval(AT_ENTRY)) || holds(mapping, getauxval(AT_SYSINFO_EHDR)) ||
           holds(mapping, (uintptr_t)getauxval);
}
