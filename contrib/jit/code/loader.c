#include "code/loader.h"

#include "code/barrier.h"
#include "code/dispatch.h"
#include "code/heap.h"
#include "code/jump_stub.h"
#include "diagnostics.h"
#include "runtime/profile.h"
#include "runtime/runtime.h"
#include "support.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const void *routines[ROUTINE_COUNT];

bool loader_start(void)
{
    if (!code_heaps_create()) {
        fprintf(stderr, "example-jit: warning: no executable memory (%s), so interpreting\n", strerror(errno));
        return false;
    }
    routines[ROUTINE_CHECKED_BARRIER] = barrier_install(&glue_checked_barrier, "checked write barrier");
    routines[ROUTINE_OBJECT_BARRIER] = barrier_install(&glue_object_barrier, "object write barrier");
    routines[ROUTINE_NEW] = jump_stub_to_native((uintptr_t)runtime_new, "runtime_new");
    routines[ROUTINE_IS] = jump_stub_to_native((uintptr_t)runtime_is, "runtime_is");
    routines[ROUTINE_FAULT] = jump_stub_to_native((uintptr_t)runtime_fault, "runtime_fault");
    routines[ROUTINE_TIER_UP] = jump_stub_to_native((uintptr_t)method_tier_up, "method_tier_up");
    routines[ROUTINE_SAMPLE_CLASS] = jump_stub_to_native((uintptr_t)profile_sample_class, "profile_sample_class");
    for (enum builtin builtin = 0; builtin < BUILTIN_COUNT; builtin++)
        routines[ROUTINE_FIRST_BUILTIN + builtin] =
            jump_stub_to_native((uintptr_t)runtime_builtins[builtin], builtin_infos[builtin].name);
    dispatch_start();
    return true;
}

static struct call_site *allocate_sites(const struct compiler_output *output)
{
    size_t count = 0;
    for (size_t index = 0; index < output->relocation_count; index++)
        count += output->relocations[index].kind == RELOCATION_CALL_SITE;
    return allocate(count, sizeof(struct call_site));
}

static void relocate(struct method *method, const struct method_code *code, const struct compiler_output *output)
{
    struct call_site *site = code->sites;
    for (size_t index = 0; index < output->relocation_count; index++) {
        const struct relocation *relocation = &output->relocations[index];
        uint8_t *at = code->start + relocation->offset;
        switch (relocation->kind) {
        case RELOCATION_FUNCTION:
            code_write_distance(at, jump_stub_to_method(method_of_function(relocation->target)));
            break;
        case RELOCATION_ROUTINE:
            code_write_distance(at, routines[relocation->target]);
            break;
        case RELOCATION_CALL_SITE:
            *site = dispatch_fresh_site(relocation->target, relocation->line);
            code_write_address(at, (uintptr_t)site++);
            break;
        case RELOCATION_METHOD:
            code_write_address(at, (uintptr_t)method);
            break;
        case RELOCATION_COUNTDOWN:
            code_write_address(at, (uintptr_t)&method->countdown);
            break;
        case RELOCATION_STACK_LIMIT:
            code_write_address(at, runtime_stack_limit);
            break;
        case RELOCATION_COUNTER:
            code_write_address(at, (uintptr_t)(code->counters + output->schema[relocation->target].offset));
            break;
        }
    }
}

void loader_load(struct method *method, enum tier tier, const struct compiler_output *output)
{
    struct method_code *code = &method->code[tier];
    code->heap = &code_heaps[method->object ? HEAP_DYNAMIC : tier == TIER_BASELINE ? HEAP_BASELINE : HEAP_OPTIMIZED];
    code->size = output->size;
    code->start = memcpy(code_heap_allocate(code->heap, code->size), output->bytes, code->size);
    code->sites = allocate_sites(output);
    relocate(method, code, output);
    diagnostics_method_loaded(method, tier, output);
    diagnostics_heap_grew(code->heap);
}

void loader_unload(struct method *method, enum tier tier)
{
    struct method_code *code = &method->code[tier];
    diagnostics_method_unloading(method, tier);
    code_heap_free(code->start, code->size);
    free(code->sites);
}
