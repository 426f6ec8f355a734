#include "exit_stubs.h"

#include <stdio.h>

#define STUB_SIZE 4

static void add_stub(struct ringside_code_heap *heap, const char *start, size_t size, int exit)
{
    char name[32];
    snprintf(name, sizeof name, "exit %d", exit);
    ringside_code_add(heap, RINGSIDE_CODE_STUB, start, size, name);
}

#ifdef __x86_64__

#define GROUP_STUBS 32
#define JUMP_OPCODE 0xe9
#define JUMP_SIZE 5
#define STORE_SIZE 8

/*
 * All traces share the stubs, in groups. Each stub pushes its number and jumps to the group's tail; the last falls
 * into it. The tail pushes one more byte and jumps away, after one store in a build with 32-bit references.
 */
void exit_stubs_add(struct ringside_code_heap *heap, const struct reflect *reflect, lua_State *lua,
                    const struct trace *trace, unsigned *groups)
{
    for (int first; (first = (int)*groups * GROUP_STUBS) < trace->exit_count; ++*groups) {
        const char *start = reflect_exit_stub(reflect, lua, 0, first);
        if (!start)
            return;
        size_t size = (size_t)GROUP_STUBS * STUB_SIZE;
        size += (uint8_t)start[size] == JUMP_OPCODE ? JUMP_SIZE : STORE_SIZE + JUMP_SIZE;

        char name[48];
        snprintf(name, sizeof name, "exit stubs %d-%d", first, first + GROUP_STUBS - 1);
        ringside_code_add(heap, RINGSIDE_CODE_BLOCK, start, size, name);
        for (int i = 0; i < GROUP_STUBS; i++, start += STUB_SIZE)
            add_stub(heap, start, i < GROUP_STUBS - 1 ? STUB_SIZE : STUB_SIZE / 2, first + i);
    }
}

#else

/* Each trace is followed by a head that its stubs share, and one instruction for each exit. */
void exit_stubs_add(struct ringside_code_heap *heap, const struct reflect *reflect, lua_State *lua,
                    const struct trace *trace, unsigned *groups)
{
    (void)groups;
    /* A side trace has one more exit, for its stack check. */
    int count = trace->exit_count + (reflect_exit_stub(reflect, lua, trace->number, trace->exit_count) != NULL);
    const char *head = trace->start + trace->size, *first = reflect_exit_stub(reflect, lua, trace->number, 0);
    if (!first || first < head)
        return;

    char name[48];
    snprintf(name, sizeof name, "exit stubs of TRACE_%d", trace->number);
    ringside_code_add(heap, RINGSIDE_CODE_BLOCK, head, (size_t)(first - head) + (size_t)count * STUB_SIZE, name);
    for (int i = 0; i < count; i++, first += STUB_SIZE)
        add_stub(heap, first, STUB_SIZE, i);
}

#endif
