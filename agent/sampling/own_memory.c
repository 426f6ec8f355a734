#include "agent/sampling/own_memory.h"

#include <pthread.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "agent/writers.h"

/* From <linux/futex.h>, which musl does not ship. */
#define FUTEX_CMP_REQUEUE_PRIVATE 132

#define SMALLEST_PAGE 4096
#define MAX_PROBED_BYTES (2 * MIB) /* in one walk */

static bool kernel_will_not_copy;

/* The calling thread's stack is readable from `low` up to `top`. At `hole` there is none. */
static THREAD_LOCAL struct {
    uint64_t low, top, hole;
} own_stack;

/* Moves no waiter, but has the kernel read the word. No sandbox forbids futexes. */
static bool is_readable(uint64_t address)
{
    uint32_t other;
    return syscall(SYS_futex, address, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0L, &other, 0) >= 0 || errno == EAGAIN;
}

READS_ANY_FRAME static void copy_block(uint8_t *block, uint64_t address)
{
    for (size_t i = 0; i < MEMORY_BLOCK_BYTES / 8; i++)
        ((volatile uint64_t *)(void *)block)[i] = ((const volatile uint64_t *)address)[i];
}

/* Only a copy by the kernel is proof against another thread that unmaps the page at this moment. */
bool own_memory_read_block(struct unwind_memory *memory, uint64_t address, uint8_t *block)
{
    (void)memory;
    if (address < SMALLEST_PAGE || address >> 56)
        return false;
    if (!load_relaxed(&kernel_will_not_copy)) {
        struct iovec to = {block, MEMORY_BLOCK_BYTES}, from = {(void *)address, MEMORY_BLOCK_BYTES};
        long size = syscall(SYS_process_vm_readv, writer_thread_id(), &to, 1L, &from, 1L, 0L);
        if (size >= 0 || (errno != EPERM && errno != ENOSYS && errno != EACCES))
            return size == MEMORY_BLOCK_BYTES;
        store_relaxed(&kernel_will_not_copy, true);
    }
    if (!is_readable(address))
        return false;
    copy_block(block, address);
    return true;
}

/* Above the main thread's stack lies the auxiliary vector's data, and above another's its descriptor. */
static uint64_t find_top(void)
{
    return writer_thread_id() == (uint32_t)getpid() ? getauxval(AT_RANDOM) : (uint64_t)pthread_self();
}

/* A coroutine's stack or a signal stack is parted from the thread's own by a guard page, or by a gap. */
static void extend_to(uint64_t sp)
{
    if (!own_stack.top) {
        own_stack.low = find_top();
        compiler_fence();
        own_stack.top = own_stack.low;
    }
    uint64_t low = own_stack.low, first = sp / SMALLEST_PAGE * SMALLEST_PAGE;
    if (sp >= low || sp <= own_stack.hole || low - sp > MAX_PROBED_BYTES)
        return;
    for (uint64_t page = first; page < low; page += SMALLEST_PAGE) {
        if (!is_readable(page)) {
            own_stack.hole = page;
            return;
        }
    }
    own_stack.low = first;
}

void own_memory_open_stack(struct unwind_memory *memory, uint64_t sp)
{
    if (unlikely(sp < own_stack.low || !own_stack.top))
        extend_to(sp);
    memory->stack = (const uint8_t *)sp;
    memory->stack_start = sp;
    memory->stack_size = sp >= own_stack.low && sp < own_stack.top ? own_stack.top - sp : 0;
}
