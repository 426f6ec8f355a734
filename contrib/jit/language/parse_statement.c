/* Blocks and statements. */
#include "language/parser.h"

#include "support.h"

#define NO_JUMP UINT32_MAX

struct loop {
    uint32_t start;
    uint32_t last_break; /* until the loop's end is known, each `break` holds the index of the one before */
};

static uint32_t jump_to(struct builder *builder, uint32_t target)
{
    return builder_do(builder, (struct instruction){.opcode = OP_JUMP, .immediate = target});
}

/* Returns the jump that is taken if the condition is false. */
static uint32_t parse_condition(struct builder *builder)
{
    uint8_t base = builder->top;
    uint8_t condition = parse_expression(builder);
    builder->top = base;
    return builder_do(builder, (struct instruction){.opcode = OP_JUMP_IF_FALSE, OPERANDS(condition)});
}

static void parse_if(struct builder *builder)
{
    uint32_t skip_then = parse_condition(builder);
    parse_block(builder);
    if (!lexer_sees(builder->lexer, "else")) {
        builder_land(builder, skip_then);
        return;
    }
    uint32_t skip_else = jump_to(builder, NO_JUMP);
    builder_land(builder, skip_then);
    lexer_take(builder->lexer);
    if (lexer_accept(builder->lexer, "if")) {
        builder_enter(builder);
        parse_if(builder);
        builder_leave(builder);
    } else {
        parse_block(builder);
    }
    builder_land(builder, skip_else);
}

static void parse_while(struct builder *builder)
{
    struct body *body = &builder->function->body;
    struct loop *outer = builder->loop;
    struct loop loop = {.start = body->count, .last_break = NO_JUMP};
    uint32_t leave = parse_condition(builder);
    builder->loop = &loop;
    parse_block(builder);
    builder->loop = outer;
    jump_to(builder, loop.start);

    builder_land(builder, leave);
    for (uint32_t jump = loop.last_break, earlier; jump != NO_JUMP; jump = earlier) {
        earlier = (uint32_t)body->instructions[jump].immediate;
        builder_land(builder, jump);
    }
}

static struct loop *innermost_loop(struct builder *builder, const char *keyword)
{
    if (!builder->loop)
        fail(builder->lexer->line, "`%s` is outside a loop", keyword);
    return builder->loop;
}

static void parse_variable(struct builder *builder)
{
    struct name name = lexer_expect_name(builder->lexer);
    lexer_expect(builder->lexer, "=");
    /* The slot gets its name last, so that the initial value can use an outer variable of the same name. */
    uint8_t slot = builder->top;
    builder_move(builder, slot, parse_expression(builder));
    builder->top = slot;
    builder_push(builder, name.text);
}

static void parse_return(struct builder *builder)
{
    uint8_t result = lexer_sees(builder->lexer, ";") ? builder_constant(builder, NIL) : parse_expression(builder);
    builder_do(builder, (struct instruction){.opcode = OP_RETURN, OPERANDS(result)});
}

/* The target is first parsed as an expression. If `=` follows, what that read becomes what is written. */
static void parse_expression_or_assignment(struct builder *builder)
{
    struct body *body = &builder->function->body;
    uint32_t first = body->count;
    uint8_t target = parse_expression(builder);
    if (!lexer_accept(builder->lexer, "="))
        return;

    bool is_variable = body->count == first && !(body->has_self && target == SELF_SLOT);
    bool is_field = body->count == first + 1 && body->instructions[first].opcode == OP_GET_FIELD;
    if (is_variable) {
        builder_move(builder, target, parse_expression(builder));
    } else if (!is_field) {
        fail(builder->lexer->line, "only a variable or a field of `self` can be assigned");
    } else if (builder->owner->is_function) {
        fail(builder->lexer->line, "a captured variable cannot be assigned");
    } else {
        struct instruction store = body->instructions[--body->count];
        builder->top = target;
        store.opcode = OP_SET_FIELD;
        store.operands[store.operand_count++] = parse_expression(builder);
        builder_do(builder, store);
    }
}

static void parse_simple_statement(struct builder *builder)
{
    struct lexer *lexer = builder->lexer;
    uint8_t base = builder->top;
    if (lexer_accept(lexer, "return")) {
        parse_return(builder);
    } else if (lexer_accept(lexer, "break")) {
        struct loop *loop = innermost_loop(builder, "break");
        loop->last_break = jump_to(builder, loop->last_break);
    } else if (lexer_accept(lexer, "continue")) {
        jump_to(builder, innermost_loop(builder, "continue")->start);
    } else {
        parse_expression_or_assignment(builder);
    }
    builder->top = base;
}

static void parse_statement(struct builder *builder)
{
    struct lexer *lexer = builder->lexer;
    if (lexer_accept(lexer, "if")) {
        parse_if(builder);
    } else if (lexer_accept(lexer, "while")) {
        parse_while(builder);
    } else {
        if (lexer_accept(lexer, "var"))
            parse_variable(builder);
        else
            parse_simple_statement(builder);
        lexer_expect(lexer, ";");
    }
}

void parse_block(struct builder *builder)
{
    uint8_t base = builder->top;
    lexer_expect(builder->lexer, "{");
    builder_enter(builder);
    while (!lexer_sees(builder->lexer, "}") && builder->lexer->next.kind != TOKEN_END)
        parse_statement(builder);
    builder_leave(builder);
    lexer_expect(builder->lexer, "}");
    builder->top = base;
}
