/* Functions, classes, and the program that they make up. */
#include "language/parser.h"

#include "support.h"

#include <stdio.h>

static void parse_parameters(struct builder *builder)
{
    struct lexer *lexer = builder->lexer;
    lexer_expect(lexer, "(");
    for (unsigned count = 0; !lexer_accept(lexer, ")"); count++) {
        if (count && !lexer_accept(lexer, ","))
            lexer_fail(lexer, "`,` or `)`");
        struct name name = lexer_expect_name(lexer);
        if (count == MAX_PARAMETERS)
            fail(lexer->line, "a function has at most %d parameters", MAX_PARAMETERS);
        if (builder_find(builder, name.text) != NO_SLOT)
            fail(lexer->line, "there is already a parameter `%s`", name.text);
        builder_push(builder, name.text);
    }
}

static void add_method(struct class_info *owner, struct function *method, const char *name)
{
    method->selector = program_mention_selector(name, method->body.argument_count - 1u, method->body.line);
    for (const struct function *other = owner->methods; other; other = other->next_method)
        if (other->selector == method->selector)
            fail(method->body.line, "`%s` is already declared on line %u", method->name, other->body.line);
    method->next_method = owner->methods;
    owner->methods = method;
}

void parse_function(struct builder *builder, const char *method_name)
{
    struct body *body = &builder->function->body;
    body->line = builder->lexer->line;
    body->has_self = builder->owner != NULL;
    /* In a `fn` expression the word `self` means that of the enclosing method, so the slot gets another name. */
    if (builder->owner)
        builder_push(builder, builder->owner->is_function ? "fn" : "self");
    parse_parameters(builder);
    body->argument_count = builder->top;
    if (builder->owner)
        add_method(builder->owner, builder->function, method_name);

    parse_block(builder);
    uint8_t nil = builder_constant(builder, NIL);
    builder_do(builder, (struct instruction){.opcode = OP_RETURN, OPERANDS(nil)});
}

static void parse_named_function(struct lexer *lexer)
{
    struct name name = lexer_expect_name(lexer);
    if (builtin_find(name.text) != BUILTIN_COUNT)
        fail(lexer->line, "`%s` is built in", name.text);
    struct function *function = &program.functions[program_mention_function(name.text, lexer->line)];
    if (function->body.line)
        fail(lexer->line, "`%s` is already declared on line %u", name.text, function->body.line);
    parse_function(&(struct builder){.lexer = lexer, .function = function}, NULL);
}

static void parse_method(struct lexer *lexer, struct class_info *owner)
{
    struct name name = lexer_expect_name(lexer);
    char full_name[2 * sizeof name];
    snprintf(full_name, sizeof full_name, "%s.%s", owner->name.text, name.text);
    struct function *function = &program.functions[program_add_function(full_name, lexer->line)];
    parse_function(&(struct builder){.lexer = lexer, .function = function, .owner = owner}, name.text);
}

static void parse_fields(struct lexer *lexer, struct class_info *owner)
{
    do {
        struct name name = lexer_expect_name(lexer);
        if (class_find_field(owner, name.text) >= 0)
            fail(lexer->line, "`%s` already has a field `%s`", owner->name.text, name.text);
        if (owner->field_count == MAX_FIELDS)
            fail(lexer->line, "a class has at most %d fields", MAX_FIELDS);
        owner->fields[owner->field_count++] = name;
    } while (lexer_accept(lexer, ","));
    lexer_expect(lexer, ";");
}

static void parse_base(struct lexer *lexer, struct class_info *derived)
{
    struct name name = lexer_expect_name(lexer);
    struct class_info *base = &program.classes[program_mention_class(name.text, lexer->line)];
    if (!base->line || base == derived)
        fail(lexer->line, "the base class `%s` must be declared first", name.text);
    base->has_subclass = true;
    derived->base = base;
    for (; derived->field_count < base->field_count; derived->field_count++)
        derived->fields[derived->field_count] = base->fields[derived->field_count];
}

static void parse_class(struct lexer *lexer)
{
    struct name name = lexer_expect_name(lexer);
    struct class_info *class_info = &program.classes[program_mention_class(name.text, lexer->line)];
    if (class_info->line)
        fail(lexer->line, "`%s` is already declared on line %u", name.text, class_info->line);
    class_info->line = lexer->line;
    if (lexer_accept(lexer, ":"))
        parse_base(lexer, class_info);

    lexer_expect(lexer, "{");
    while (lexer_accept(lexer, "var"))
        parse_fields(lexer, class_info);
    while (lexer_accept(lexer, "fn"))
        parse_method(lexer, class_info);
    if (!lexer_accept(lexer, "}"))
        lexer_fail(lexer, "`fn` or `}`");
}

void parse_program(const char *file, const char *source, size_t size)
{
    program.file = file;
    struct lexer lexer;
    lexer_start(&lexer, source, size);
    while (lexer.next.kind != TOKEN_END) {
        if (lexer_accept(&lexer, "fn"))
            parse_named_function(&lexer);
        else if (lexer_accept(&lexer, "class"))
            parse_class(&lexer);
        else
            lexer_fail(&lexer, "`fn` or `class`");
    }
    program_check();
}
