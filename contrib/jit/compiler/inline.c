/*
 * The optimizer begins by rewriting the body from what the baseline saw. A method call or class test that mostly met
 * one or two classes gets a guard for each, and small, busy callees are copied in:
 *
 *     x.area()    becomes    if x has class Circle { Circle.area's body } else { x.area() }
 *
 * The original stays behind the guards, so a profile that is wrong costs only time.
 */
#include "compiler/plan.h"

#include "support.h"

#include <stdlib.h>

#define MAX_DEPTH 3
#define MAX_CALLEE_INSTRUCTIONS 64
#define MAX_GROWTH 1024 /* instructions, in one body */
#define GUARD_INSTRUCTIONS 4
#define RARE_SITE 8 /* a site that runs in under one call of so many is left alone */

/* In percent. A site that meets many classes is better off with its lookup stub. */
#define ENOUGH_FOR_ONE_GUARD 70
#define ENOUGH_FOR_TWO_GUARDS 90
#define WORTH_A_SECOND_GUARD 5

#define NO_CLASS UINT32_MAX

struct inliner {
    struct plan *plan;
    struct body *output;
    const struct compiler_host *host;
    bool may_inline;
    uint32_t growth_left;
};

/* A body that is being copied: the method's own, or a callee's. */
struct frame {
    const struct frame *caller;
    struct body body;
    uint32_t function;
    uint32_t self_class;      /* NO_CLASS unless a guard has made it certain */
    uint32_t call;            /* see struct position */
    uint8_t slots[MAX_SLOTS]; /* what each of its slots is in the output */
    uint8_t first_free;
    uint8_t result;
};

static void copy_body(struct inliner *inliner, const struct frame *frame);

static uint32_t append(struct inliner *inliner, const struct frame *frame, struct instruction instruction)
{
    struct body *output = inliner->output;
    struct plan *plan = inliner->plan;
    output->instructions = grow(output->instructions, output->count, sizeof instruction);
    plan->steps = grow(plan->steps, output->count, sizeof *plan->steps);
    output->instructions[output->count] = instruction;
    plan->steps[output->count] = (struct step){.call = frame->call};
    if (instruction.result != NO_SLOT && instruction.result >= output->slot_count)
        output->slot_count = (uint8_t)(instruction.result + 1);
    return output->count++;
}

/* Its target is for land() to fill in. */
static uint32_t append_jump(struct inliner *inliner, const struct frame *frame, uint32_t line)
{
    return append(inliner, frame, (struct instruction){.opcode = OP_JUMP, .line = line, .result = NO_SLOT});
}

static void append_move(struct inliner *inliner, const struct frame *frame, uint32_t line, uint8_t to, uint8_t from)
{
    append(inliner, frame, (struct instruction){OP_MOVE, line, 0, to, 1, {from}});
}

static void land(struct inliner *inliner, uint32_t jump)
{
    inliner->output->instructions[jump].immediate = inliner->output->count;
}

static bool afford(struct inliner *inliner, uint32_t instructions)
{
    if (instructions > inliner->growth_left)
        return false;
    inliner->growth_left -= instructions;
    return true;
}

/* ---- Inlining ---- */

static bool writes_slot(const struct body *body, unsigned slot)
{
    for (uint32_t index = 0; index < body->count; index++)
        if (body->instructions[index].result == slot)
            return true;
    return false;
}

/* A loop makes the cost of its call small, and needs the registers and the depth for itself. */
static bool is_worth_inlining(const struct body *body)
{
    for (uint32_t index = 0; index < body->count; index++)
        if (body->instructions[index].opcode == OP_JUMP && body->instructions[index].immediate <= index)
            return false;
    return body->count <= MAX_CALLEE_INSTRUCTIONS;
}

static bool may_enter(const struct frame *frame, uint32_t function)
{
    for (unsigned depth = 0; frame; frame = frame->caller, depth++)
        if (frame->function == function || depth == MAX_DEPTH)
            return false;
    return true;
}

/* `call` has the output's slots, as have the instructions that the functions below are given. */
static bool try_to_inline(struct inliner *inliner, const struct frame *frame, struct instruction call,
                          uint32_t self_class)
{
    struct frame callee = {.caller = frame,
                           .function = (uint32_t)call.immediate,
                           .self_class = self_class,
                           .first_free = frame->first_free,
                           .result = call.result};
    if (!may_enter(frame, callee.function))
        return false;
    callee.body = inliner->host->function_body(inliner->host->context, callee.function);
    if (!is_worth_inlining(&callee.body) || frame->first_free + callee.body.slot_count > MAX_SLOTS ||
        !afford(inliner, callee.body.count))
        return false;

    for (unsigned slot = 0; slot < callee.body.slot_count; slot++) {
        bool is_argument = slot < call.operand_count;
        /* An argument that is only read stays where the caller has it. */
        callee.slots[slot] =
            is_argument && !writes_slot(&callee.body, slot) ? call.operands[slot] : callee.first_free++;
        if (is_argument && callee.slots[slot] != call.operands[slot])
            append_move(inliner, frame, call.line, callee.slots[slot], call.operands[slot]);
    }
    struct plan *plan = inliner->plan;
    plan->calls = grow(plan->calls, plan->call_count, sizeof *plan->calls);
    plan->calls[plan->call_count] = (struct inlined_call){callee.function, {call.line, frame->call}};
    callee.call = ++plan->call_count;
    copy_body(inliner, &callee);
    return true;
}

static void append_call(struct inliner *inliner, const struct frame *frame, struct instruction call,
                        uint32_t self_class)
{
    if (!try_to_inline(inliner, frame, call, self_class))
        append(inliner, frame, call);
}

/* ---- Guards ---- */

/* What a method call or class test comes to for an object of that class: a direct call, or a constant. */
static bool specialize(const struct compiler_host *host, struct instruction *instruction, uint32_t class_id)
{
    uint32_t number = (uint32_t)instruction->immediate;
    if (instruction->opcode == OP_IS) {
        value answer = from_integer(host->class_is(host->context, class_id, number));
        *instruction = (struct instruction){OP_CONSTANT, instruction->line, answer, instruction->result, 0, {0}};
        return true;
    }
    uint32_t function;
    if (!host->find_method(host->context, class_id, number, &function))
        return false;
    instruction->opcode = OP_CALL;
    instruction->immediate = function;
    return true;
}

static void append_specialized(struct inliner *inliner, const struct frame *frame, struct instruction instruction,
                               uint32_t class_id)
{
    if (instruction.opcode == OP_CALL)
        append_call(inliner, frame, instruction, class_id);
    else
        append(inliner, frame, instruction);
}

static unsigned guards_for(const struct site_profile *profile)
{
    uint32_t first = profile->classes[0].likelihood, second = profile->classes[1].likelihood;
    if (first + second >= ENOUGH_FOR_TWO_GUARDS && second >= WORTH_A_SECOND_GUARD)
        return 2;
    return first >= ENOUGH_FOR_ONE_GUARD;
}

static void append_guarded(struct inliner *inliner, const struct frame *frame, struct instruction original,
                           const struct site_profile *profile)
{
    uint32_t exits[MAX_LIKELY_CLASSES], line = original.line;
    unsigned exit_count = 0;
    uint8_t flag = frame->first_free;
    for (unsigned guard = 0; guard < guards_for(profile) && flag < MAX_SLOTS; guard++) {
        uint32_t class_id = profile->classes[guard].class_id;
        struct instruction special = original;
        if (!specialize(inliner->host, &special, class_id) || !afford(inliner, GUARD_INSTRUCTIONS))
            continue;
        append(inliner, frame, (struct instruction){OP_HAS_CLASS, line, class_id, flag, 1, {original.operands[0]}});
        uint32_t miss = append(inliner, frame, (struct instruction){OP_JUMP_IF_FALSE, line, 0, NO_SLOT, 1, {flag}});
        append_specialized(inliner, frame, special, class_id);
        exits[exit_count++] = append_jump(inliner, frame, line);
        land(inliner, miss);
    }
    uint32_t fallback = append(inliner, frame, original);
    inliner->plan->steps[fallback].is_cold = exit_count > 0;
    while (exit_count > 0)
        land(inliner, exits[--exit_count]);
}

/* ---- Copying ---- */

static bool could_gain(const struct inliner *inliner, const struct instruction *instruction)
{
    if (instruction->opcode == OP_IS)
        return !inliner->host->class_is_final(inliner->host->context, (uint32_t)instruction->immediate);
    return inliner->may_inline && (instruction->opcode == OP_CALL || instruction->opcode == OP_SEND);
}

static void copy_call_or_test(struct inliner *inliner, const struct frame *frame, uint32_t site,
                              struct instruction instruction)
{
    const struct compiler_host *host = inliner->host;
    bool is_of_known_self = instruction.opcode != OP_CALL && frame->self_class != NO_CLASS &&
                            frame->body.instructions[site].operands[0] == SELF_SLOT;
    if (is_of_known_self && specialize(host, &instruction, frame->self_class)) {
        append_specialized(inliner, frame, instruction, frame->self_class);
        return;
    }
    struct site_profile profile = host->site_profile(host->context, frame->function, site);
    if (profile.runs < 2 || profile.runs < profile.calls / RARE_SITE)
        append(inliner, frame, instruction);
    else if (instruction.opcode == OP_CALL)
        append_call(inliner, frame, instruction, NO_CLASS);
    else
        append_guarded(inliner, frame, instruction, &profile);
}

static void copy_instruction(struct inliner *inliner, const struct frame *frame, uint32_t site)
{
    struct instruction instruction = frame->body.instructions[site];
    if (instruction.result != NO_SLOT)
        instruction.result = frame->slots[instruction.result];
    for (unsigned operand = 0; operand < instruction.operand_count; operand++)
        instruction.operands[operand] = frame->slots[instruction.operands[operand]];

    if (instruction.opcode == OP_RETURN && frame->caller) {
        append_move(inliner, frame, instruction.line, frame->result, instruction.operands[0]);
        append_jump(inliner, frame, instruction.line);
    } else if (could_gain(inliner, &instruction)) {
        copy_call_or_test(inliner, frame, site, instruction);
    } else {
        append(inliner, frame, instruction);
    }
}

static void copy_body(struct inliner *inliner, const struct frame *frame)
{
    uint32_t *places = allocate(frame->body.count, sizeof *places);
    for (uint32_t site = 0; site < frame->body.count; site++) {
        places[site] = inliner->output->count;
        copy_instruction(inliner, frame, site);
    }
    for (uint32_t site = 0; site < frame->body.count; site++) {
        const struct instruction *original = &frame->body.instructions[site];
        if (opcode_has_target(original->opcode))
            inliner->output->instructions[places[site]].immediate = places[original->immediate];
        else if (original->opcode == OP_RETURN && frame->caller)
            land(inliner, places[site] + 1);
    }
    free(places);
}

void plan_inlining(struct plan *plan, struct body *output, const struct compiler_input *input,
                   const struct compiler_host *host)
{
    *output = input->body;
    output->instructions = NULL;
    output->count = 0;
    struct frame frame = {
        .body = input->body, .function = input->function, .self_class = NO_CLASS, .first_free = input->body.slot_count};
    for (uint8_t slot = 0; slot < input->body.slot_count; slot++)
        frame.slots[slot] = slot;
    copy_body(&(struct inliner){plan, output, host, !input->options.is_off[OPTION_INLINING], MAX_GROWTH}, &frame);
}
