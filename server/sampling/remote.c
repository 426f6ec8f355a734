#include "server/sampling/remote.h"

#include <errno.h>
#include <sys/uio.h>
#include <unistd.h>

#include "proto/unwind/elf_file.h"
#include "server/base/clock.h"
#include "server/base/state_lock.h"

struct remote_module {
    struct native_module *module;
    struct elf_layout *layout; /* NULL until it is needed */
    uint64_t bias;
};

struct remote {
    struct unwinder unwinder;
    struct unwind_cache cache;
    struct process *process;
    pid_t pid; /* 0 if its memory cannot be read */
    int64_t reported_at;
    int64_t known_until;
    bool met_other_code;
    ARRAY_OF(struct remote_module) modules; /* by start */
    const struct remote_module *latest;     /* whose tables are being read */
};

static struct remote *remote_of(struct unwinder *unwinder)
{
    return CONTAINER_OF(unwinder, struct remote, unwinder);
}

static int compare_address(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct native_module *module = ((const struct remote_module *)item)->module;
    return (address >= module->end) - (address < module->start);
}

static struct remote_module *search(struct remote *remote, uint64_t address)
{
    return remote->modules.count ? bsearch(&address, remote->modules.items, remote->modules.count,
                                           sizeof *remote->modules.items, compare_address)
                                 : NULL;
}

static void read_layout(struct remote_module *entry)
{
    const struct native_module *module = entry->module;
    struct elf_layout *layout = entry->layout = allocate_zeroed(sizeof *layout);
    if (!module->file || !elf_read_layout(module->file->fd, layout))
        return;
    for (const struct elf_segment *segment = layout->segments; segment < layout->segments + layout->segment_count;
         segment++) {
        if (segment->is_code && segment->offset < module->file_offset + (module->end - module->start) &&
            module->file_offset < segment->offset + segment->size) {
            entry->bias = module->start - module->file_offset + segment->offset - segment->address;
            return;
        }
    }
    *layout = (struct elf_layout){0};
}

static const struct remote_module *module_at(struct remote *remote, uint64_t address)
{
    struct remote_module *entry = search(remote, address);
    if (entry && !entry->layout)
        read_layout(entry);
    return entry;
}

static bool find_module(struct unwinder *unwinder, uint64_t address, struct unwind_module *module)
{
    const struct remote_module *entry = module_at(remote_of(unwinder), address);
    remote_of(unwinder)->met_other_code |= !entry;
    if (!entry)
        return false;
    remote_of(unwinder)->latest = entry;
    const struct unwind_tables *tables = &entry->layout->tables;
    *module = (struct unwind_module){
        .start = entry->module->start,
        .end = entry->module->end,
        .key = entry->module->file ? entry->module->file->serial : 0,
        .tables = {tables->index ? entry->bias + tables->index : 0, tables->frames ? entry->bias + tables->frames : 0},
    };
    return true;
}

static bool read_from_file(const struct remote_module *entry, uint64_t address, uint8_t *block)
{
    for (size_t i = 0; entry && i < entry->layout->segment_count; i++) {
        const struct elf_segment *segment = &entry->layout->segments[i];
        uint64_t offset = address - entry->bias - segment->address;
        if (offset + MEMORY_BLOCK_BYTES - 1 >= segment->size + MEMORY_BLOCK_BYTES - 1)
            continue;
        ssize_t size = pread(entry->module->file->fd, block, MEMORY_BLOCK_BYTES, (off_t)(segment->offset + offset));
        if (size > 0)
            memset(block + size, 0, MEMORY_BLOCK_BYTES - (size_t)size);
        return size > 0;
    }
    return false;
}

static bool read_from_process(struct remote *remote, uint64_t address, uint8_t *block)
{
    if (!remote->pid)
        return false;
    struct iovec to = {block, MEMORY_BLOCK_BYTES}, from = {(void *)address, MEMORY_BLOCK_BYTES};
    ssize_t size = process_vm_readv(remote->pid, &to, 1, &from, 1, 0);
    if (size < 0 && errno != EFAULT)
        remote->pid = 0;
    return size == MEMORY_BLOCK_BYTES;
}

static bool read_block(struct unwind_memory *memory, uint64_t address, uint8_t *block)
{
    struct remote *remote = CONTAINER_OF(memory, struct remote, unwinder.memory);
    return read_from_file(remote->latest, address, block) ||
           read_from_file(module_at(remote, address), address, block) || read_from_process(remote, address, block);
}

static enum code_hint hint(struct unwinder *unwinder, uint64_t address)
{
    WITH_STATE_LOCK;
    const struct code_range *range = code_map_resolve(&remote_of(unwinder)->process->code, address, TIME_LATEST);
    if (!range)
        return CODE_UNKNOWN;
    return range->kind != RINGSIDE_CODE_METHOD || address == range->span.start ? CODE_FRAMELESS : CODE_FRAMED;
}

struct remote *remote_create(struct process *process)
{
    struct remote *remote = allocate_zeroed(sizeof *remote);
    remote->process = process;
    remote->pid = process->outer_pid;
    remote->unwinder.memory.read_block = read_block;
    remote->unwinder.cache = &remote->cache;
    remote->unwinder.find_module = find_module;
    remote->unwinder.hint = hint;
    return remote;
}

static void forget_modules(struct remote *remote)
{
    for (size_t i = 0; i < remote->modules.count; i++) {
        native_module_release(remote->modules.items[i].module);
        free(remote->modules.items[i].layout);
    }
    free(remote->modules.items);
    remote->latest = NULL;
}

void remote_refresh(struct remote *remote)
{
    const struct native_map *map = &remote->process->native;
    if (map->latest.ended == remote->reported_at)
        return;
    remote->reported_at = map->latest.ended;
    remote->known_until = map->latest.began - clock_wall_offset();
    typeof(remote->modules) modules = {0};
    for (size_t i = 0; i < map->stays.count; i++) {
        const struct native_stay *stay = &map->stays.items[i];
        if (stay->gone_by != STILL_LOADED)
            continue;
        struct remote_module entry = {.module = native_module_hold(stay->module)};
        struct remote_module *known = search(remote, stay->module->start);
        if (known && known->module == stay->module) {
            entry = *known;
            known->layout = NULL;
        }
        ARRAY_APPEND(&modules, entry);
    }
    forget_modules(remote);
    remote->modules = modules;
}

int64_t remote_known_until(const struct remote *remote)
{
    return remote->known_until;
}

void remote_destroy(struct remote *remote)
{
    forget_modules(remote);
    free(remote);
}

bool remote_unwind(struct remote *remote, const struct registers *registers, const void *copy, size_t size,
                   struct stack_writer *stack)
{
    struct unwinder *unwinder = &remote->unwinder;
    unwinder->memory.stack = copy;
    unwinder->memory.stack_start = registers->values[REGISTER_SP];
    unwinder->memory.stack_size = size;
    unwinder->memory.stack_is_copy = copy != NULL;
    unwinder->registers = *registers;
    unwinder->stack = *stack;
    remote->met_other_code = false;
    unwind(unwinder);
    *stack = unwinder->stack;
    return stack_is_whole(stack->bytes) || stack->is_full || !remote->met_other_code;
}
