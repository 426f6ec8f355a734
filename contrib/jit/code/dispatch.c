#include "code/dispatch.h"

#include "code/glue.h"
#include "code/heap.h"
#include "code/jump_stub.h"
#include "diagnostics.h"
#include "runtime/runtime.h"
#include "support.h"

#include <stdio.h>
#include <string.h>

#define STUB_SPACING 32
#define STUBS_PER_BLOCK 8

_Static_assert(offsetof(struct object, fields[METHOD_FIELD]) - OBJECT_TAG == 55, "a dispatch stub has this offset");

static struct selector_stubs {
    const void **by_class; /* a dispatch stub, or `miss` */
    const void *lookup;
} stubs_by_selector[MAX_SELECTORS];

static struct code_heap *const heap = &code_heaps[HEAP_DISPATCH_STUBS];
static const void *miss;

void dispatch_start(void)
{
    miss = jump_stub_to_native((uintptr_t)glue_dispatch_miss, "dispatch miss");
}

struct call_site dispatch_fresh_site(uint32_t selector, uint32_t line)
{
    return (struct call_site){miss, selector, line};
}

/* A block is reported with size 0, so it covers each new stub as soon as the heap's end has moved past that. */
static uint8_t *allocate_stub(const uint8_t *code, size_t size)
{
    static unsigned stub_count;
    uint8_t *stub = code_heap_allocate(heap, STUB_SPACING);
    if (stub_count++ % STUBS_PER_BLOCK == 0)
        diagnostics_block_opened(heap, stub, 0, "dispatch stubs");
    diagnostics_heap_grew(heap);
    return memcpy(stub, code, size);
}

static const void *write_dispatch_stub(uint32_t class_id, const struct function *function)
{
    /* clang-format off */
    static const uint8_t check[] = {
        0x81, 0x7F, 0xFF, 0, 0, 0, 0, /* cmp dword [rdi - 1], CLASS */
        0x0F, 0x85, 0, 0, 0, 0,       /* jne MISS */
    };
    static const uint8_t to_declared[] = {
        0xE9, 0, 0, 0, 0,             /* jmp JUMP_STUB */
    };
    static const uint8_t to_dynamic[] = {
        0x48, 0x8B, 0x47, 0x37,       /* mov rax, [rdi + 55]: the METHOD_FIELD */
        0xFF, 0x20,                   /* jmp [rax] */
    };
    /* clang-format on */
    const struct class_info *class_info = &program.classes[class_id];
    uint8_t *stub = allocate_stub(check, sizeof check), *tail = stub + sizeof check;
    memcpy(stub + 3, &class_id, sizeof class_id);
    code_write_distance(stub + 9, miss);

    char name[256];
    size_t size = sizeof check;
    if (class_info->is_function) {
        memcpy(tail, to_dynamic, sizeof to_dynamic);
        size += sizeof to_dynamic;
        snprintf(name, sizeof name, "dispatch stub: %s", function->name);
    } else {
        memcpy(tail, to_declared, sizeof to_declared);
        code_write_distance(tail + 1, jump_stub_to_method(method_of_function(function_id(function))));
        size += sizeof to_declared;
        snprintf(name, sizeof name, "dispatch stub: %s.%s", class_info->name.text,
                 program.selectors[function->selector].name.text);
    }
    diagnostics_stub_written(heap, stub, size, name);
    return stub;
}

static const void *write_lookup_stub(uint32_t selector)
{
    /* clang-format off */
    static const uint8_t code[] = {
        0x44, 0x8B, 0x57, 0xFF,             /* mov r10d, [rdi - 1]: the class */
        0x49, 0xBB, 0, 0, 0, 0, 0, 0, 0, 0, /* mov r11, TABLE */
        0x43, 0xFF, 0x24, 0xD3,             /* jmp [r11 + 8 * r10] */
    };
    /* clang-format on */
    uint8_t *stub = allocate_stub(code, sizeof code);
    code_write_address(stub + 6, (uintptr_t)stubs_by_selector[selector].by_class);

    char name[256];
    snprintf(name, sizeof name, "lookup stub: %s", program.selectors[selector].name.text);
    diagnostics_stub_written(heap, stub, sizeof code, name);
    return stub;
}

const void *dispatch_miss(struct call_site *site, value receiver)
{
    const struct function *function = runtime_find_method(receiver, site->selector, site->line);
    struct selector_stubs *stubs = &stubs_by_selector[site->selector];
    if (!stubs->by_class) {
        stubs->by_class = allocate(program.class_count, sizeof *stubs->by_class);
        for (uint32_t class_id = 0; class_id < program.class_count; class_id++)
            stubs->by_class[class_id] = miss;
    }
    uint32_t class_id = to_object(receiver)->class_id;
    if (stubs->by_class[class_id] == miss)
        stubs->by_class[class_id] = write_dispatch_stub(class_id, function);

    if (site->target == miss) {
        site->target = stubs->by_class[class_id];
    } else {
        if (!stubs->lookup)
            stubs->lookup = write_lookup_stub(site->selector);
        site->target = stubs->lookup;
    }
    return stubs->by_class[class_id];
}
