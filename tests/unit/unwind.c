#include "proto/unwind/unwind.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "proto/unwind/elf_file.h"
#include "tests/unit/suites.h"

#define BASE 0x100000
#define STACK 0x7000000

/* Memory that is one array, at BASE. */
static struct {
    struct unwind_memory memory;
    uint8_t *bytes;
    size_t size;
    uint64_t stack[8];
} image;

static bool read_block(struct unwind_memory *memory, uint64_t address, uint8_t *block)
{
    (void)memory;
    if (address - BASE >= image.size)
        return false;
    memcpy(block, image.bytes + (address - BASE), MEMORY_BLOCK_BYTES);
    return true;
}

static void open_image(size_t size)
{
    image.size = ROUND_UP(size, MEMORY_BLOCK_BYTES);
    image.bytes = calloc(1, image.size);
    image.memory =
        (struct unwind_memory){read_block, (const uint8_t *)image.stack, STACK, sizeof image.stack, true, {0}, {{0}}};
    memory_forget_blocks(&image.memory);
}

/* This very program, as it is loaded. Returns the segment of its code. */
static struct elf_segment load_program(struct unwind_tables *tables)
{
    int fd = open("/proc/self/exe", O_RDONLY);
    struct elf_layout layout;
    ck_assert(elf_read_layout(fd, &layout));
    const struct elf_segment *last = &layout.segments[layout.segment_count - 1], *code = layout.segments;
    open_image(last->address + last->size);
    for (const struct elf_segment *segment = layout.segments; segment <= last; segment++) {
        ck_assert_int_eq(pread(fd, image.bytes + segment->address, segment->size, (off_t)segment->offset),
                         segment->size);
        code = segment->is_code ? segment : code;
    }
    close(fd);
    *tables = (struct unwind_tables){.index = BASE + layout.tables.index};
    return *code;
}

static uint64_t frames_of(const struct unwind_tables *tables)
{
    struct memory_cursor cursor = {&image.memory, tables->index + 4, false};
    return tables->index + 4 + (uint64_t)cursor_signed(&cursor, 4);
}

START_TEST(the_index_and_a_scan_find_the_same_rules)
{
    struct unwind_tables indexed;
    struct elf_segment code = load_program(&indexed);
    struct unwind_tables scanned = {.frames = frames_of(&indexed)};
    uint64_t seed = 1, found = 0;
    for (int i = 0; i < 200; i++) {
        uint64_t address = BASE + code.address + next_random(&seed) % code.size;
        struct unwind_rule first, second;
        eh_frame_find_rule(&image.memory, &indexed, address, &first);
        eh_frame_find_rule(&image.memory, &scanned, address, &second);
        require(memcmp(&first, &second, sizeof first) == 0, "at %lx", (unsigned long)address);
        found += first.kind == RULE_CALL && first.frame.kind != PLACE_TOO_HARD;
    }
    ck_assert_uint_gt(found, 150);
    free(image.bytes);
}
END_TEST

START_TEST(corrupt_tables_give_a_rule_or_none)
{
    struct unwind_tables tables;
    struct elf_segment code = load_program(&tables);
    uint64_t seed = (uint64_t)_i, frames = frames_of(&tables) - BASE, absent = 0;
    size_t span = MIN(image.size - frames, 8 * (frames - (tables.index - BASE)));
    for (int i = 0; i < 20000; i++) {
        uint64_t start = i % 64 ? frames : tables.index - BASE + 12;
        image.bytes[start + next_random(&seed) % span] = (uint8_t)(next_random(&seed) % (i % 2 ? 256 : 0x18));
        memory_forget_blocks(&image.memory);
        struct unwind_rule rule;
        eh_frame_find_rule(&image.memory, &tables, BASE + code.address + next_random(&seed) % code.size, &rule);
        require(rule.kind <= RULE_SIGNAL && rule.frame.kind <= PLACE_TOO_HARD, "at step %d", i);
        absent += rule.kind == RULE_ABSENT;
    }
    ck_assert_uint_gt(absent, 1000);
    free(image.bytes);
}
END_TEST

START_TEST(a_corrupt_elf_file_gives_a_layout_or_none)
{
    uint8_t head[1024];
    int program = open("/proc/self/exe", O_RDONLY), copy = memfd_create("elf", 0);
    uint64_t seed = 1, accepted = 0;
    for (int i = 0; i < 2000; i++) {
        ck_assert_int_eq(pread(program, head, sizeof head, 0), sizeof head);
        for (int change = 0; change < 20; change++)
            head[next_random(&seed) % sizeof head] = (uint8_t)next_random(&seed);
        struct elf_layout layout;
        require(pwrite(copy, head, sizeof head, 0) == sizeof head, "cannot write");
        accepted += elf_read_layout(copy, &layout);
        require(layout.segment_count <= ELF_MAX_SEGMENTS, "at step %d", i);
    }
    ck_assert(accepted > 0 && accepted < 2000);
    close(program);
    close(copy);
}
END_TEST

#ifdef __x86_64__
#define CODE(text) text, sizeof(text) - 1
#define FRAMED (-1)

/* Which word of the stack holds the return address, if the frame pointer does not lead to it. */
static const struct {
    const char *code;
    size_t size;
    int slot;
} entries[] = {
    {CODE("\x55\x48\x89\xE5"), 0},                             /* push rbp; mov rbp, rsp */
    {CODE("\x48\x8B\xEC"), 1},                                 /* mov rbp, rsp */
    {CODE("\x89\x84\x24\x00\xC0\xFE\xFF\x55\x48\x8B\xEC"), 0}, /* HotSpot's touch of the stack comes first */
    {CODE("\x48\x83\xEC\x10\x48\x8D\x6C\x24\x20"), 3},         /* .NET: sub rsp, 16; lea rbp, [rsp + 32] */
    {CODE("\x48\x83\xC4\x10\x5D\xC3"), 3},                     /* add rsp, 16; pop rbp; ret */
    {CODE("\x49\x3B\xA7\x40\x03\0\0\x0F\x87\1\0\0\0\xC3"), 0}, /* a poll after the frame has gone */
    {CODE("\x48\xB8\1\2\3\4\5\6\7\x08\xC6\x04\x38\1\xC3"), 0}, /* a write barrier */
    {CODE("\xEB\1\xCC\xFF\x20"), 0},                           /* a stub that jumps on */
    {CODE("\x48\x01\xC8\xC9\xC3"), FRAMED},                    /* leave */
    {CODE("\x48\x89\xEC\x5D\xC3"), FRAMED},                    /* mov rsp, rbp */
    {CODE("\x50\xE8\0\0\0\0\xC3"), FRAMED},                    /* a call */
    {CODE("\xEB\xFE"), FRAMED},                                /* a loop */
};

START_TEST(prologues_epilogues_and_stubs_are_told_from_frames)
{
    open_image(1024);
    memcpy(image.bytes, "\xE8\0\0\0\0", 5);
    memcpy(image.bytes + 64, entries[_i].code, entries[_i].size);
    /* Earlier calls may have left a return address in any word. */
    for (size_t i = 0; i < COUNT_OF(image.stack); i++)
        image.stack[i] = BASE + 5;
    struct registers registers = {0};
    registers_set(&registers, REGISTER_PC, BASE + 64);
    registers_set(&registers, REGISTER_SP, STACK + 8);
    struct caller caller;
    enum verdict verdict = machine_lacks_frame(&image.memory, &registers, &caller);
    ck_assert_int_eq(verdict == VERDICT_YES ? (int)(caller.sp - STACK - 16) / 8 : FRAMED, entries[_i].slot);
    free(image.bytes);
}
END_TEST

START_TEST(the_rule_of_a_plt_depends_on_the_place_in_its_entry)
{
    static const uint8_t expression[] = {11, 0x77, 8, 0x80, 0, 0x3F, 0x1A, 0x3B, 0x2A, 0x33, 0x24, 0x22};
    open_image(sizeof expression);
    memcpy(image.bytes, expression, sizeof expression);
    for (uint64_t offset = 0; offset < 16; offset++) {
        struct place place = expression_place(&(struct memory_cursor){&image.memory, BASE, false}, BASE + offset, NULL);
        ck_assert(place.kind == PLACE_VALUE && place.base == REGISTER_SP);
        ck_assert_int_eq(place.offset, offset < 11 ? 8 : 16);
    }
    free(image.bytes);
}
END_TEST
#endif

void unwind_tests(TCase *tests)
{
    tcase_add_test(tests, the_index_and_a_scan_find_the_same_rules);
    tcase_add_loop_test(tests, corrupt_tables_give_a_rule_or_none, 0, 3);
    tcase_add_test(tests, a_corrupt_elf_file_gives_a_layout_or_none);
#ifdef __x86_64__
    tcase_add_loop_test(tests, prologues_epilogues_and_stubs_are_told_from_frames, 0, COUNT_OF(entries));
    tcase_add_test(tests, the_rule_of_a_plt_depends_on_the_place_in_its_entry);
#endif
}
