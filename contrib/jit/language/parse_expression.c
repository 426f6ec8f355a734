/* Expressions. Each function returns the slot that holds the value; `base` is the first slot that it may reuse. */
#include "language/parser.h"

#include "language/operators.h"
#include "support.h"

#include <stdio.h>

static void parse_arguments(struct builder *builder, struct instruction *instruction, unsigned limit)
{
    struct lexer *lexer = builder->lexer;
    instruction->line = lexer->line;
    lexer_expect(lexer, "(");
    for (unsigned count = 0; !lexer_accept(lexer, ")"); count++) {
        if (count && !lexer_accept(lexer, ","))
            lexer_fail(lexer, "`,` or `)`");
        if (count == limit)
            fail(lexer->line, "at most %u arguments fit here", limit);
        instruction->operands[instruction->operand_count++] = parse_expression(builder);
    }
}

static uint32_t parse_class_name(struct lexer *lexer)
{
    struct name name = lexer_expect_name(lexer);
    return program_mention_class(name.text, lexer->line);
}

static uint8_t parse_new(struct builder *builder, uint8_t base)
{
    struct instruction create = {.opcode = OP_NEW, .immediate = parse_class_name(builder->lexer)};
    parse_arguments(builder, &create, MAX_FIELDS);
    return builder_compute(builder, base, create);
}

static uint8_t parse_call(struct builder *builder, uint8_t base, const char *name)
{
    struct instruction call = {.opcode = OP_BUILTIN, .immediate = builtin_find(name)};
    if (call.immediate == BUILTIN_COUNT) {
        call.opcode = OP_CALL;
        call.immediate = program_mention_function(name, builder->lexer->line);
    }
    parse_arguments(builder, &call, MAX_PARAMETERS);
    return builder_compute(builder, base, call);
}

static uint8_t parse_send(struct builder *builder, uint8_t base, uint8_t receiver, const char *name)
{
    struct instruction send = {.opcode = OP_SEND, OPERANDS(receiver)};
    parse_arguments(builder, &send, MAX_PARAMETERS);
    send.immediate = program_mention_selector(name, send.operand_count - 1u, send.line);
    return builder_compute(builder, base, send);
}

/* Fields are private to their object, so the index of each is known here. */
static uint8_t read_field(struct builder *builder, uint8_t base, uint8_t receiver, const char *name)
{
    const struct class_info *owner = builder->owner;
    if (!owner || owner->is_function || receiver != SELF_SLOT)
        fail(builder->lexer->line, "only a method can reach a field, as `self.%s`", name);
    int field = class_find_field(owner, name);
    if (field < 0)
        fail(builder->lexer->line, "`%s` has no field `%s`", owner->name.text, name);
    struct instruction get = {.opcode = OP_GET_FIELD, .immediate = (unsigned)field, OPERANDS(SELF_SLOT)};
    return builder_compute(builder, base, get);
}

/* `fn (x) { ... }` declares a class with one method, and makes an object of it from the captured variables. */
static uint8_t parse_dynamic_function(struct builder *builder, uint8_t base)
{
    uint32_t line = builder->lexer->line;
    struct instruction create = {.opcode = OP_NEW, .line = line, .immediate = program_add_class("fn", line)};
    struct class_info *owner = &program.classes[create.immediate];
    owner->line = line;
    owner->is_function = true;

    const struct builder *outermost = builder;
    while (outermost->enclosing)
        outermost = outermost->enclosing;
    char name[sizeof builder->function->name + sizeof ".fn"];
    snprintf(name, sizeof name, "%s.fn", outermost->function->name);
    struct builder inner = {.lexer = builder->lexer,
                            .function = &program.functions[program_add_function(name, line)],
                            .owner = owner,
                            .enclosing = builder,
                            .nesting = builder->nesting};
    parse_function(&inner, "call");

    for (unsigned field = 0; field < owner->field_count; field++)
        create.operands[create.operand_count++] = builder_read(builder, owner->fields[field].text);
    return builder_compute(builder, base, create);
}

static uint8_t parse_primary(struct builder *builder, uint8_t base)
{
    struct lexer *lexer = builder->lexer;
    if (lexer->next.kind == TOKEN_INTEGER)
        return builder_constant(builder, from_integer(lexer_take(lexer).integer));
    if (lexer->next.kind == TOKEN_NAME) {
        struct name name = lexer_expect_name(lexer);
        if (lexer_sees(lexer, "(") && !builder_sees(builder, name.text))
            return parse_call(builder, base, name.text);
        return builder_read(builder, name.text);
    }
    if (lexer_accept(lexer, "self"))
        return builder_read(builder, "self");
    if (lexer_accept(lexer, "nil"))
        return builder_constant(builder, NIL);
    if (lexer_accept(lexer, "new"))
        return parse_new(builder, base);
    if (lexer_accept(lexer, "fn"))
        return parse_dynamic_function(builder, base);
    if (!lexer_accept(lexer, "("))
        lexer_fail(lexer, "an expression");
    uint8_t inner = parse_expression(builder);
    lexer_expect(lexer, ")");
    return inner;
}

static uint8_t parse_postfix(struct builder *builder, uint8_t base)
{
    struct lexer *lexer = builder->lexer;
    uint8_t slot = parse_primary(builder, base);
    while (lexer_sees(lexer, "(") || lexer_sees(lexer, ".")) {
        struct name name = lexer_accept(lexer, ".") ? lexer_expect_name(lexer) : (struct name){"call"};
        if (lexer_sees(lexer, "("))
            slot = parse_send(builder, base, slot, name.text);
        else
            slot = read_field(builder, base, slot, name.text);
    }
    return slot;
}

static uint8_t parse_unary(struct builder *builder)
{
    struct lexer *lexer = builder->lexer;
    uint8_t base = builder->top;
    struct instruction unary = {.opcode = OP_NOT, .line = lexer->next.line};
    if (lexer_accept(lexer, "-")) {
        unary.opcode = OP_SUBTRACT;
        unary.operands[unary.operand_count++] = builder_constant(builder, from_integer(0));
    } else if (!lexer_accept(lexer, "!")) {
        return parse_postfix(builder, base);
    }
    builder_enter(builder);
    unary.operands[unary.operand_count++] = parse_unary(builder);
    builder_leave(builder);
    return builder_compute(builder, base, unary);
}

static uint8_t parse_binary(struct builder *builder, int precedence);

/* The right side of `&&` or `||`, which `jump` skips when the left decides. */
static uint8_t parse_short_circuit(struct builder *builder, uint8_t base, uint8_t left, enum opcode jump)
{
    if (left != base)
        builder_compute(builder, base, (struct instruction){.opcode = OP_MOVE, OPERANDS(left)});
    uint32_t skip = builder_do(builder, (struct instruction){.opcode = jump, OPERANDS(base)});
    builder->top = base;
    int precedence = jump == OP_JUMP_IF_TRUE ? PRECEDENCE_EITHER : PRECEDENCE_BOTH;
    builder_move(builder, base, parse_binary(builder, precedence + 1));
    builder_land(builder, skip);
    builder->top = base;
    return builder_push(builder, "");
}

static bool accept_operator(struct lexer *lexer, int precedence, enum opcode *opcode)
{
    for (*opcode = 0; opcode_is_binary(*opcode); ++*opcode)
        if (binary_operators[*opcode].precedence >= precedence && lexer_accept(lexer, binary_operators[*opcode].symbol))
            return true;
    return false;
}

/* Takes the operators that bind at least as tightly as `precedence`. */
static uint8_t parse_binary(struct builder *builder, int precedence)
{
    struct lexer *lexer = builder->lexer;
    uint8_t base = builder->top;
    uint8_t left = parse_unary(builder);
    for (;;) {
        struct instruction binary = {.line = lexer->next.line, OPERANDS(left)};
        if (accept_operator(lexer, precedence, &binary.opcode)) {
            int tighter = binary_operators[binary.opcode].precedence + 1;
            binary.operands[binary.operand_count++] = parse_binary(builder, tighter);
            left = builder_compute(builder, base, binary);
        } else if (precedence <= PRECEDENCE_COMPARISON && lexer_accept(lexer, "is")) {
            binary.opcode = OP_IS;
            binary.immediate = parse_class_name(lexer);
            left = builder_compute(builder, base, binary);
        } else if (precedence <= PRECEDENCE_BOTH && lexer_accept(lexer, "&&")) {
            left = parse_short_circuit(builder, base, left, OP_JUMP_IF_FALSE);
        } else if (precedence <= PRECEDENCE_EITHER && lexer_accept(lexer, "||")) {
            left = parse_short_circuit(builder, base, left, OP_JUMP_IF_TRUE);
        } else {
            return left;
        }
    }
}

uint8_t parse_expression(struct builder *builder)
{
    builder_enter(builder);
    uint8_t slot = parse_binary(builder, PRECEDENCE_EITHER);
    builder_leave(builder);
    return slot;
}
