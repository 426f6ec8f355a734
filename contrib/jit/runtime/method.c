#include "runtime/method.h"

#include "code/glue.h"
#include "code/loader.h"
#include "diagnostics.h"
#include "replay/record.h"
#include "runtime/answers.h"
#include "runtime/profile.h"
#include "settings.h"
#include "support.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static struct method declared[MAX_FUNCTIONS];

/* ---- Tiers ---- */

static void compile(struct method *method, enum tier tier)
{
    diagnostics_compiling(method, tier);
    uint64_t start = nanoseconds(CLOCK_MONOTONIC);
    uint32_t function = function_id(method->function);
    struct compiler_input input = {method->function->body, tier, function, settings.compiler};
    struct compiler_host host = answers_for(method);
    struct compiler_output output = compile_on_record(method->name, &input, &host);
    method->code[tier].counters = profile_allocate(function, &output);
    loader_load(method, tier, &output);
    compiler_output_free(&output);
    method->entry = method->code[tier].start;
    diagnostics_compiled(method, tier, nanoseconds(CLOCK_MONOTONIC) - start);
}

const void *method_first_call(struct method *method)
{
    bool is_hot = settings.mode == MODE_TIERED && profile_was_hot(function_id(method->function));
    compile(method, is_hot || settings.mode == MODE_OPTIMIZED ? TIER_OPTIMIZED : TIER_BASELINE);
    return method->entry;
}

/* The baseline code stays loaded, since calls may still be running in it. */
void method_tier_up(struct method *method)
{
    if (settings.mode != MODE_TIERED)
        return;
    diagnostics_tier_up(method, settings.hot);
    compile(method, TIER_OPTIMIZED);
}

/* ---- Lifetimes ---- */

static void initialize(struct method *method, const struct function *function)
{
    static uint64_t last_id;
    *method =
        (struct method){.entry = glue_first_call, .countdown = settings.hot, .id = ++last_id, .function = function};
    snprintf(method->name, sizeof method->name, "%s", function->name);
}

void methods_start(void)
{
    for (uint32_t function = 0; function < program.function_count; function++)
        initialize(&declared[function], &program.functions[function]);
}

struct method *method_of_function(uint32_t function)
{
    return &declared[function];
}

void method_create_dynamic(struct object *object)
{
    struct method *method = allocate(1, sizeof *method);
    initialize(method, program.classes[object->class_id].methods);
    snprintf(method->name, sizeof method->name, "%s#%" PRIu64, method->function->name, method->id);
    method->object = object;
    object->fields[METHOD_FIELD] = (uintptr_t)method;
}

void method_destroy_dynamic(struct object *object)
{
    struct method *method = (struct method *)(uintptr_t)object->fields[METHOD_FIELD];
    for (enum tier tier = 0; tier < TIER_COUNT; tier++)
        if (method->code[tier].start)
            loader_unload(method, tier);
    free(method);
}
