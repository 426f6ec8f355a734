#include "code/jump_stub.h"

#include "code/heap.h"
#include "diagnostics.h"

#include <stdio.h>
#include <string.h>

#define STUB_SPACING 16
#define BLOCK_BYTES 256

static uint8_t *next_stub, *block_end;

/* The code has room for an address at `address_offset`. */
static const void *write_stub(const uint8_t *code, size_t size, size_t address_offset, uintptr_t address,
                              const char *target_name)
{
    struct code_heap *heap = &code_heaps[HEAP_JUMP_STUBS];
    if (next_stub == block_end) {
        next_stub = code_heap_allocate(heap, BLOCK_BYTES);
        block_end = next_stub + BLOCK_BYTES;
        diagnostics_block_opened(heap, next_stub, BLOCK_BYTES, "jump stubs");
        diagnostics_heap_grew(heap);
    }
    uint8_t *stub = memcpy(next_stub, code, size);
    code_write_address(stub + address_offset, address);
    next_stub += STUB_SPACING;

    char name[256];
    snprintf(name, sizeof name, "jump stub: %s", target_name);
    diagnostics_stub_written(heap, stub, size, name);
    return stub;
}

const void *jump_stub_to_native(uintptr_t target, const char *target_name)
{
    /* clang-format off */
    static const uint8_t code[] = {
        0xFF, 0x25, 0, 0, 0, 0, /* jmp [rip + 0] */
        0, 0, 0, 0, 0, 0, 0, 0, /* TARGET */
    };
    /* clang-format on */
    return write_stub(code, sizeof code, 6, target, target_name);
}

const void *jump_stub_to_method(struct method *method)
{
    /* clang-format off */
    static const uint8_t code[] = {
        0x48, 0xB8, 0, 0, 0, 0, 0, 0, 0, 0, /* mov rax, METHOD */
        0xFF, 0x20,                         /* jmp [rax] */
    };
    /* clang-format on */
    if (!method->jump_stub)
        method->jump_stub = write_stub(code, sizeof code, 2, (uintptr_t)method, method->name);
    return method->jump_stub;
}
