#include "compiler/compiler.h"

#include "compiler/plan.h"
#include "support.h"

#include <stdlib.h>

struct compiler_output compiler_compile(const struct compiler_input *input, const struct compiler_host *host)
{
    struct body rewritten = {0};
    struct plan plan = {.body = input->tier == TIER_BASELINE ? &input->body : &rewritten};
    for (unsigned slot = 0; slot < MAX_SLOTS; slot++)
        plan.homes[slot] = frame_word(slot);

    if (input->tier == TIER_BASELINE) {
        plan.steps = allocate(input->body.count, sizeof(struct step));
        plan.counts = true;
        plan.schema_count = compiler_schema(&input->body, &input->options, &plan.schema);
    } else {
        plan_inlining(&plan, &rewritten, input, host);
        plan_facts(&plan, host);
        plan_liveness(&plan);
        plan_registers(&plan);
    }

    struct compiler_output output = plan_generate(&plan);
    output.schema = plan.schema;
    output.schema_count = plan.schema_count;
    free(rewritten.instructions);
    free(plan.calls);
    free(plan.steps);
    return output;
}

void compiler_output_free(struct compiler_output *output)
{
    free(output->bytes);
    free(output->relocations);
    free(output->lines);
    free(output->schema);
}
