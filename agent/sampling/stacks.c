#include "agent/sampling/stacks.h"

#include <sys/mman.h>

#include "agent/bitmap.h"
#include "agent/host.h"
#include "agent/lifecycle.h"
#include "agent/sampling/own_memory.h"
#include "agent/sampling/own_modules.h"

#define MAX_WALKS 256 /* at once */
#define MAX_WALKERS 4
#define REMOVAL_WAIT (5 * SECOND)

struct workspace {
    struct unwinder unwinder;
    struct ringside_frame frame;
    _Alignas(CACHE_LINE) uint8_t stack[STACK_MAX_BYTES];
};

/* Mapped at the first walk. Only the pages that are used take memory. */
static struct arena {
    struct unwind_cache cache;
    struct workspace workspaces[MAX_WALKS];
} * arena;

static uint64_t taken[MAX_WALKS / 64];

static struct walker {
    ringside_walker *function; /* NULL: the slot is free */
    void *context;
} walkers[MAX_WALKERS];
static uint32_t walker_count;

/* ---- Runtimes' walkers ---- */

static void ask_runtime(struct unwinder *unwinder, struct caller *caller)
{
    const struct registers *registers = &unwinder->registers;
    struct ringside_frame *frame = &CONTAINER_OF(unwinder, struct workspace, unwinder)->frame;
    *frame = (struct ringside_frame){
        .size = sizeof *frame,
        .pc = registers->values[REGISTER_PC],
        .sp = registers->values[REGISTER_SP],
        .fp = registers_have(registers, REGISTER_FP) ? registers->values[REGISTER_FP] : 0,
        .interrupted = unwinder->was_interrupted,
        .native = unwinder->module.end != 0,
    };
    /* In a prologue, an epilogue or a stub there is no frame for a runtime to know. */
    struct caller bare;
    if (frame->interrupted && !frame->native && machine_lacks_frame(&unwinder->memory, registers, &bare) == VERDICT_YES)
        return;
    size_t frames = unwinder->stack.frames;
    for (size_t i = 0; i < MAX_WALKERS && !frame->caller_pc && unwinder->stack.frames == frames; i++) {
        ringside_walker *function = load_ordered(&walkers[i].function);
        if (function)
            function(frame, load_relaxed(&walkers[i].context));
    }
    *caller = (struct caller){frame->caller_pc, frame->caller_sp, frame->caller_fp};
}

int ringside_frame_read(struct ringside_frame *frame, uintptr_t address, void *to, size_t size)
{
    if (!frame || !to)
        return -EINVAL;
    struct unwind_memory *memory = &CONTAINER_OF(frame, struct workspace, frame)->unwinder.memory;
    uint64_t word;
    if (size != sizeof word)
        return memory_read(memory, address, to, size) ? 0 : -EFAULT;
    if (!memory_read_stack(memory, address, &word))
        return -EFAULT;
    memcpy(to, &word, sizeof word);
    return 0;
}

int ringside_frame_add(struct ringside_frame *frame, const struct ringside_frame_name *given)
{
    struct ringside_frame_name name;
    int error = options_copy(&name, sizeof name, given);
    if (error || !frame || !name.name || !name.name[0])
        return error ? error : -EINVAL;
    struct stack_writer *stack = &CONTAINER_OF(frame, struct workspace, frame)->unwinder.stack;
    stack_add_name(stack, &name);
    return stack->is_full ? -ENOBUFS : 0;
}

static struct walker *find_walker(ringside_walker *function, const void *context)
{
    for (struct walker *walker = walkers; walker < walkers + MAX_WALKERS; walker++)
        if (walker->function == function && (!function || walker->context == context))
            return walker;
    return NULL;
}

int ringside_walker_add(ringside_walker *function, void *context)
{
    PRESERVE_ERRNO;
    int error = function ? lifecycle_prepare() : -EINVAL;
    if (error)
        return error;
    agent_lock();
    struct walker *walker = find_walker(NULL, NULL);
    error = find_walker(function, context) ? -EEXIST : walker ? 0 : -ENOSPC;
    if (!error) {
        store_relaxed(&walker->context, context);
        store_ordered(&walker->function, function);
        fetch_add(&walker_count, 1);
    }
    agent_unlock();
    return error;
}

/* Until each walk that is running now has ended. */
static bool wait_for_walks(void)
{
    int64_t deadline = time_now(CLOCK_MONOTONIC) + REMOVAL_WAIT;
    for (size_t i = 0; i < COUNT_OF(taken); i++) {
        for (uint64_t running = UINT64_MAX; (running &= load_ordered(&taken[i]));) {
            if (time_now(CLOCK_MONOTONIC) > deadline)
                return false;
            futex_wait(&(uint32_t){0}, 0, 50 * MICROSECOND);
        }
    }
    return true;
}

int ringside_walker_remove(ringside_walker *function, void *context)
{
    PRESERVE_ERRNO;
    int error = lifecycle_prepare();
    if (error)
        return error;
    agent_lock();
    struct walker *walker = function ? find_walker(function, context) : NULL;
    if (walker) {
        store_ordered(&walker->function, NULL);
        fetch_sub(&walker_count, 1);
    }
    /* Under the lock, so that the slot gets no other context while a walk may still hold its function. */
    error = !walker ? -ENOENT : wait_for_walks() ? 0 : -ETIMEDOUT;
    agent_unlock();
    return error;
}

bool stacks_have_walker(void)
{
    return load_relaxed(&walker_count) > 0;
}

/* ---- Walks ---- */

static struct arena *map_arena(void)
{
    struct arena *none = NULL;
    void *pages = mmap(NULL, sizeof *arena, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED)
        return NULL;
    madvise(pages, sizeof *arena, MADV_NOHUGEPAGE);
    if (compare_exchange(&arena, &none, pages))
        return pages;
    munmap(pages, sizeof *arena);
    return none;
}

static struct unwinder *begin_walk(const struct registers *registers)
{
    struct arena *mapped = load_acquire(&arena);
    long index = mapped || (mapped = map_arena()) ? bitmap_take(taken, MAX_WALKS) : -1;
    if (index < 0)
        return NULL;
    struct unwinder *unwinder = &mapped->workspaces[index].unwinder;
    unwinder->memory.read_block = own_memory_read_block;
    unwinder->memory.stack_size = 0;
    unwinder->cache = &mapped->cache;
    unwinder->find_module = own_modules_find;
    unwinder->ask_runtime = stacks_have_walker() ? ask_runtime : NULL;
    unwinder->registers = *registers;
    unwinder->first_pc = 0;
    return unwinder;
}

struct stack_writer *stacks_borrow_own(const struct registers *registers, uint64_t first_pc, size_t capacity)
{
    struct unwinder *unwinder = begin_walk(registers);
    if (!unwinder)
        return NULL;
    own_memory_open_stack(&unwinder->memory, registers->values[REGISTER_SP]);
    unwinder->stack = stack_writer_of(CONTAINER_OF(unwinder, struct workspace, unwinder)->stack, capacity);
    unwinder->first_pc = first_pc;
    unwind(unwinder);
    return &unwinder->stack;
}

void stacks_return(struct stack_writer *stack)
{
    bitmap_release(taken, (size_t)(CONTAINER_OF(stack, struct workspace, unwinder.stack) - arena->workspaces));
}

void stacks_walk_other(const struct registers *registers, struct stack_writer *stack)
{
    struct unwinder *unwinder = begin_walk(registers);
    if (!unwinder)
        return;
    unwinder->stack = *stack;
    unwind(unwinder);
    *stack = unwinder->stack;
    stacks_return(&unwinder->stack);
}

void stacks_continue_in_child(void)
{
    memset(taken, 0, sizeof taken);
}
