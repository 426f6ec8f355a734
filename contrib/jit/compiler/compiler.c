#include "compiler/compiler.h"

#include "compiler/plan.h"
#include "support.h"

#include <stdlib.h>

struct compiler_output compiler_compile(const struct compiler_input *input, const struct compiler_host *host)
{
    struct plan plan = {.body = &input->body, .steps = allocate(input->body.count, sizeof(struct step))};
    for (unsigned slot = 0; slot < input->body.slot_count; slot++)
        plan.homes[slot] = frame_word(slot);

    if (input->tier == TIER_BASELINE) {
        plan.counts = true;
    } else {
        plan_facts(&plan, host);
        plan_liveness(&plan);
        plan_registers(&plan);
    }

    struct compiler_output output = plan_generate(&plan);
    free(plan.steps);
    return output;
}

void compiler_output_free(struct compiler_output *output)
{
    free(output->bytes);
    free(output->relocations);
    free(output->lines);
}
