/*
 * Any bytes as an ELF file that is mapped whole: its layout, its .eh_frame, its instructions and a walk through it. The
 * file's last words are the registers and the stack.
 */
#include "proto/unwind/unwind.h"

#include <limits.h>
#include <stdio.h>

#include "proto/unwind/elf_file.h"
#include "tests/fuzz/support/fuzz.h"

#define BASE 0x100000
#define STACK 0x7000000
#define STACK_WORDS 32

struct thread {
    uint64_t pc, fp, base;
    uint64_t stack[STACK_WORDS];
};

static struct byte_reader image;
static struct unwind_tables tables;
static struct unwind_cache cache;
static uint64_t module_key;

static bool read_block(struct unwind_memory *memory, uint64_t address, uint8_t *block)
{
    (void)memory;
    fuzz_require(address % MEMORY_BLOCK_BYTES == 0);
    uint64_t offset = address - BASE;
    if (offset >= image.left)
        return false;
    memcpy(memset(block, 0, MEMORY_BLOCK_BYTES), image.at + offset, MIN(MEMORY_BLOCK_BYTES, image.left - offset));
    return true;
}

static bool find_module(struct unwinder *unwinder, uint64_t address, struct unwind_module *module)
{
    (void)unwinder;
    *module = (struct unwind_module){BASE, BASE + image.left, module_key, tables};
    return address - BASE < image.left;
}

/* unwind-subject.so is linked so that its addresses are its offsets. */
void fuzz_prepare(void)
{
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    fuzz_require(program);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s-subject.so", program);
    AUTO_BUFFER seed = {0};
    fuzz_read_file(path, &seed);
    struct elf_layout layout;
    AUTO_FUZZ_FILE file = fuzz_file_create(seed.bytes, seed.length, 0);
    fuzz_require(elf_read_layout(file.fd, &layout) && layout.tables.index && layout.entry);

    for (uint64_t i = 0, size = seed.length; i < 24; i++, seed.length = size) {
        struct thread thread = {BASE + layout.entry + 11 * i, STACK + 32, STACK + 64, {0}};
        for (uint64_t word = 0; word < STACK_WORDS; word++)
            thread.stack[word] = word % 2 ? BASE + layout.entry + (7 * word + i) % 256 : STACK + 8 * word + 32;
        buffer_append(&seed, &thread, sizeof thread);
        fuzz_add_seed(seed.bytes, seed.length);
    }
}

static size_t walk(const struct thread *thread, bool knows_frame_pointer, uint64_t frames[STACK_MAX_FRAMES + 1])
{
    static struct unwinder unwinder;
    unwinder = (struct unwinder){
        .memory = {read_block, (const uint8_t *)thread->stack, STACK, sizeof thread->stack, true, {0}, {{0}}},
        .cache = &cache,
        .find_module = find_module,
        .stack = stack_writer_of(frames, 8 * (STACK_MAX_FRAMES + 1)),
        .was_interrupted = true,
    };
    memory_forget_blocks(&unwinder.memory);
    registers_set(&unwinder.registers, REGISTER_PC, thread->pc);
    registers_set(&unwinder.registers, REGISTER_SP, STACK);
    if (knows_frame_pointer) {
        registers_set(&unwinder.registers, REGISTER_FP, thread->fp);
        registers_set(&unwinder.registers, REGISTER_BASE, thread->base);
    }
    unwind(&unwinder);
    fuzz_require(unwinder.stack.size == 8 + 8 * unwinder.stack.frames);
    /* An address of 0 would begin a frame with a name. */
    for (size_t i = 1; i <= unwinder.stack.frames; i++)
        fuzz_require(frames[i] != 0);
    return unwinder.stack.size;
}

/* The second walk takes its rules from the cache, and must come to the same. */
static void walk_twice(const struct thread *thread, bool knows_frame_pointer)
{
    uint64_t first[STACK_MAX_FRAMES + 1], second[STACK_MAX_FRAMES + 1];
    module_key += UINT64_C(0x9e3779b97f4a7c15);
    size_t size = walk(thread, knows_frame_pointer, first);
    fuzz_require(walk(thread, knows_frame_pointer, second) == size && memcmp(first, second, size) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct thread thread;
    if (size < sizeof thread)
        return 0;
    image = byte_reader_of(bytes, size - sizeof thread);
    memcpy(&thread, bytes + image.left, sizeof thread);
    AUTO_FUZZ_FILE file = fuzz_file_create(bytes, image.left, 0);
    struct elf_layout layout;
    bool is_elf = elf_read_layout(file.fd, &layout);
    fuzz_require(layout.segment_count <= (is_elf ? ELF_MAX_SEGMENTS : 0));

    tables.index = layout.tables.index ? BASE + layout.tables.index : 0;
    tables.frames = layout.tables.frames ? BASE + layout.tables.frames : 0;
    walk_twice(&thread, true);
    walk_twice(&thread, false);
    tables = (struct unwind_tables){0};
    walk_twice(&thread, true);
    return 0;
}
