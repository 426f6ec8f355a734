#include "agent/sampling/own_modules.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/host.h"
#include "agent/modules_loader.h"
#include "proto/unwind/elf_file.h"

#define FINGERPRINT_BYTES KIB

/* The .eh_frame of a program that has no index, as one that is static or built by musl-gcc. */
static uint64_t program_frames;

static bool program_has_index(void)
{
    const Elf64_Phdr *headers = (const void *)getauxval(AT_PHDR);
    for (size_t i = getauxval(AT_PHNUM); i-- > 0;)
        if (headers[i].p_type == PT_GNU_EH_FRAME)
            return true;
    return false;
}

static void find_program_frames(void)
{
    static bool claimed;
    if (exchange(&claimed, true) || program_has_index())
        return;
    int fd = (int)syscall(SYS_openat, AT_FDCWD, "/proc/self/exe", O_RDONLY | O_CLOEXEC);
    struct elf_layout layout;
    if (fd < 0)
        return;
    if (elf_read_layout(fd, &layout) && layout.tables.frames)
        store_relaxed(&program_frames, getauxval(AT_ENTRY) - layout.entry + layout.tables.frames);
    syscall(SYS_close, fd);
}

#ifdef DLFO_EH_SEGMENT_TYPE /* glibc 2.35 has a lookup that is safe in a signal handler */

static bool look_up(uint64_t address, struct unwind_module *module)
{
    struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) != 0)
        return false;
    *module = (struct unwind_module){.start = (uint64_t)found.dlfo_map_start,
                                     .end = (uint64_t)found.dlfo_map_end,
                                     .tables.index = (uint64_t)found.dlfo_eh_frame};
    return true;
}

static void copy_list(struct loader_counts counts)
{
    (void)counts;
}

#else

#define MAX_MODULES 1024

/* A reader may see an entry that is stale or half written. That can cut a stack short, and no more. */
static struct listed_module {
    uint64_t start, end, index;
} listed[MAX_MODULES];
static size_t listed_count;

static bool look_up(uint64_t address, struct unwind_module *module)
{
    for (size_t i = 0, count = load_acquire(&listed_count); i < count; i++) {
        *module = (struct unwind_module){.start = load_relaxed(&listed[i].start),
                                         .end = load_relaxed(&listed[i].end),
                                         .tables.index = load_relaxed(&listed[i].index)};
        if (module->start <= address && address < module->end)
            return true;
    }
    return false;
}

static int list_module(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size;
    size_t *count = context;
    struct listed_module found = {.start = UINT64_MAX};
    for (const Elf64_Phdr *header = module->dlpi_phdr; header < module->dlpi_phdr + module->dlpi_phnum; header++) {
        uint64_t start = module->dlpi_addr + header->p_vaddr;
        if (header->p_type == PT_GNU_EH_FRAME)
            found.index = start;
        if (header->p_type == PT_LOAD) {
            found.start = MIN(found.start, start);
            found.end = MAX(found.end, start + header->p_memsz);
        }
    }
    store_relaxed(&listed[*count].start, found.start);
    store_relaxed(&listed[*count].end, found.end);
    store_relaxed(&listed[*count].index, found.index);
    return ++*count == MAX_MODULES;
}

static void copy_list(struct loader_counts counts)
{
    static uint64_t copied_at;
    uint64_t changes = 1 + counts.loads + counts.unloads;
    if (exchange(&copied_at, changes) == changes)
        return;
    size_t count = 0;
    dl_iterate_phdr(list_module, &count);
    store_release(&listed_count, count);
}

#endif

void own_modules_refresh(struct loader_counts counts)
{
    find_program_frames();
    copy_list(counts);
}

/* Another library may come to lie at the same place. Its first bytes, which hold its build id, tell it apart. */
static uint64_t fingerprint(struct unwind_memory *memory, const struct unwind_module *module)
{
    uint64_t hash = module->end, words[16];
    for (size_t offset = 0;
         offset < FINGERPRINT_BYTES && memory_read(memory, module->start + offset, words, sizeof words);
         offset += sizeof words)
        for (size_t i = 0; i < COUNT_OF(words); i++)
            hash = ((hash << 5 | hash >> 59) ^ words[i]) * UINT64_C(0x9E3779B97F4A7C15);
    return hash;
}

bool own_modules_find(struct unwinder *unwinder, uint64_t address, struct unwind_module *module)
{
    if (!look_up(address, module))
        return false;
    if (!module->tables.index) {
        bool is_program = getauxval(AT_ENTRY) - module->start < module->end - module->start;
        module->key = module->tables.frames = is_program ? load_relaxed(&program_frames) : 0;
    } else if (!loader_keeps_for_good(module->start, module->end)) {
        module->key = fingerprint(&unwinder->memory, module);
    }
    return true;
}
