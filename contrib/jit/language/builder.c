#include "language/builder.h"

#include "support.h"

#include <stdio.h>
#include <string.h>

void builder_enter(struct builder *builder)
{
    if (++builder->nesting > MAX_NESTING)
        fail(builder->lexer->line, "blocks and expressions nest at most %d deep", MAX_NESTING);
}

void builder_leave(struct builder *builder)
{
    builder->nesting--;
}

uint8_t builder_push(struct builder *builder, const char *name)
{
    if (builder->top == MAX_SLOTS)
        fail(builder->lexer->line, "a function has at most %d variables and temporaries at a time", MAX_SLOTS);
    snprintf(builder->names[builder->top].text, sizeof(struct name), "%s", name);
    if (builder->top == builder->function->body.slot_count)
        builder->function->body.slot_count++;
    return builder->top++;
}

uint8_t builder_find(const struct builder *builder, const char *name)
{
    for (uint8_t slot = builder->top; slot-- > 0;)
        if (strcmp(builder->names[slot].text, name) == 0)
            return slot;
    return NO_SLOT;
}

bool builder_sees(const struct builder *builder, const char *name)
{
    for (; builder; builder = builder->enclosing)
        if (builder_find(builder, name) != NO_SLOT)
            return true;
    return false;
}

static unsigned capture(struct builder *builder, const char *name)
{
    struct class_info *owner = builder->owner;
    int field = class_find_field(owner, name);
    if (field >= 0)
        return (unsigned)field;
    if (owner->field_count == METHOD_FIELD)
        fail(builder->lexer->line, "a `fn` expression captures at most %d variables", METHOD_FIELD);
    snprintf(owner->fields[owner->field_count].text, sizeof(struct name), "%s", name);
    return owner->field_count++;
}

uint8_t builder_read(struct builder *builder, const char *name)
{
    uint8_t slot = builder_find(builder, name);
    if (slot != NO_SLOT)
        return slot;
    if (!builder_sees(builder->enclosing, name))
        fail(builder->lexer->line, "there is no variable `%s`", name);
    struct instruction get = {.opcode = OP_GET_FIELD, .immediate = capture(builder, name), OPERANDS(SELF_SLOT)};
    return builder_compute(builder, builder->top, get);
}

static uint32_t append(struct builder *builder, struct instruction instruction, uint8_t result)
{
    struct body *body = &builder->function->body;
    if (body->count == MAX_INSTRUCTIONS)
        fail(builder->lexer->line, "a function has at most %d instructions", MAX_INSTRUCTIONS);
    instruction.result = result;
    if (!instruction.line)
        instruction.line = builder->lexer->line;
    body->instructions = grow(body->instructions, body->count, sizeof instruction);
    body->instructions[body->count] = instruction;
    return body->count++;
}

uint32_t builder_do(struct builder *builder, struct instruction instruction)
{
    return append(builder, instruction, NO_SLOT);
}

uint8_t builder_compute(struct builder *builder, uint8_t base, struct instruction instruction)
{
    builder->top = base;
    uint8_t result = builder_push(builder, "");
    append(builder, instruction, result);
    return result;
}

uint8_t builder_constant(struct builder *builder, value constant)
{
    return builder_compute(builder, builder->top, (struct instruction){.opcode = OP_CONSTANT, .immediate = constant});
}

void builder_move(struct builder *builder, uint8_t to, uint8_t from)
{
    if (to == from)
        return;
    /* If the last instruction alone made this temporary, it can write to `to` itself. */
    struct body *body = &builder->function->body;
    bool is_temporary = !builder->names[from].text[0];
    if (is_temporary && builder->last_join < body->count && body->instructions[body->count - 1].result == from)
        body->instructions[body->count - 1].result = to;
    else
        append(builder, (struct instruction){.opcode = OP_MOVE, OPERANDS(from)}, to);
}

void builder_land(struct builder *builder, uint32_t jump)
{
    struct body *body = &builder->function->body;
    body->instructions[jump].immediate = builder->last_join = body->count;
}
