#include "agent/modules_loader.h"

#include <link.h>
#include <sys/auxv.h>

#include "agent/fork_gate.h"
#include "agent/host.h"
#include "agent/sampling/own_modules.h"

#define MAX_FIRST_MODULES 256

/* An address in the code of each module that was loaded with the program. */
static uint64_t first_modules[MAX_FIRST_MODULES];
static size_t first_module_count;
static bool first_modules_claimed;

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
    if (fork_gate_may_be_child() || !fork_gate_enter())
        return counts;
    dl_iterate_phdr(read_counts, &counts);
    if (!exchange(&first_modules_claimed, true)) {
        size_t count = 0;
        dl_iterate_phdr(note_first_module, &count);
        store_release(&first_module_count, count); /* pairs with loader_keeps_for_good */
    }
    own_modules_refresh(counts);
    fork_gate_leave();
    return counts;
}

bool loader_keeps_for_good(uint64_t start, uint64_t end)
{
    for (size_t i = 0, count = load_acquire(&first_module_count); i < count; i++)
        if (first_modules[i] - start < end - start)
            return true;
    return getauxval(AT_ENTRY) - start < end - start || getauxval(AT_SYSINFO_EHDR) - start < end - start ||
           (uintptr_t)getauxval - start < end - start;
}
