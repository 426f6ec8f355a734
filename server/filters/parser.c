/*
 *   either  = both {"||" both}
 *   both    = single {"&&" single}
 *   single  = "!" single | "(" either ")" | name [comparison operand | ("~" | "!~") string] | literal comparison name
 *   operand = name | literal
 *   name    = word ["&" integer] | "(" name ")"
 */
#include <ctype.h>

#include "proto/atomics.h"
#include "proto/units.h"
#include "server/base/limits.h"
#include "server/filters/lexer.h"

const char *const filter_builtin_names[] = {
    [NAME_EVENT] = "event", [NAME_PROVIDER] = "provider", [NAME_PROCESS] = "process", [NAME_ACTIVITY] = "activity",
    [NAME_LEVEL] = "level", [NAME_TID] = "tid",           [NAME_PID] = "pid",         [NAME_DURATION] = "duration",
};

struct parser {
    struct lexer lexer;
    struct filter *filter;
    unsigned depth;
};

static bool at(const struct parser *parser, enum token_kind kind)
{
    return parser->lexer.token.kind == kind;
}

static bool advance(struct parser *parser)
{
    return lexer_advance(&parser->lexer);
}

static bool expected(struct parser *parser, const char *what)
{
    const struct token *token = &parser->lexer.token;
    if (token->kind == TOKEN_END)
        return lexer_fail(&parser->lexer, token->start, "expected %s, found the end", what);
    const char *quote = token->kind == TOKEN_LITERAL ? "" : "\"";
    return lexer_fail(&parser->lexer, token->start, "expected %s, found %s%.*s%s%s", what, quote,
                      (int)MIN(token->end - token->start, 40), token->start, quote,
                      *token->start == '=' && token->kind == TOKEN_STRAY ? "; equality is ==" : "");
}

static struct node *add_node(struct parser *parser, enum node_kind kind, struct node *left, struct node *right)
{
    struct node *node = allocate(sizeof *node);
    *node = (struct node){.kind = kind, .left = left, .right = right};
    ARRAY_APPEND(&parser->filter->nodes, node);
    return node;
}

static bool at_word(const struct parser *parser, const char *word)
{
    return at(parser, TOKEN_WORD) && is_word(parser->lexer.token.literal.text, word);
}

static bool at_literal(const struct parser *parser)
{
    return at(parser, TOKEN_LITERAL) || at_word(parser, "true") || at_word(parser, "false") || at_word(parser, "null");
}

static bool at_name(const struct parser *parser)
{
    return at(parser, TOKEN_FIELD) || (at(parser, TOKEN_WORD) && !at_literal(parser));
}

static bool take_literal(struct parser *parser, struct literal *literal)
{
    if (at_word(parser, "null")) {
        literal->is_null = true;
    } else if (at_word(parser, "true") || at_word(parser, "false")) {
        *literal = (struct literal){.is_number = true, .number = number_of_integer(at_word(parser, "true"))};
    } else {
        *literal = parser->lexer.token.literal;
        parser->lexer.token.literal = (struct literal){0};
    }
    return advance(parser);
}

static bool parse_name(struct parser *parser, struct name *name)
{
    struct token *token = &parser->lexer.token;
    if (!at_name(parser))
        return expected(parser, "a name");
    name->kind = at(parser, TOKEN_WORD) ? NAME_EVENT : NAME_FIELD;
    while (name->kind < NAME_FIELD && strcmp(filter_builtin_names[name->kind], token->literal.text) != 0)
        name->kind++;
    name->field = copy_string(token->literal.text);
    if (!advance(parser))
        return false;
    if (!at(parser, TOKEN_MASK))
        return true;
    if (name->kind < NAME_LEVEL)
        return expected(parser, "a comparison, since this is text and has no bits");
    if (!advance(parser))
        return false;
    if (!at(parser, TOKEN_LITERAL) || !token->literal.number.is_integer || token->literal.number.floor < 0)
        return expected(parser, "a mask such as 0x4 (to join tests, use &&)");
    name->masked = true;
    name->mask = (uint64_t)token->literal.number.floor;
    return advance(parser);
}

static bool settle_level(struct literal *literal)
{
    for (int level = RINGSIDE_LEVEL_CRITICAL; literal->text && level <= RINGSIDE_LEVEL_VERBOSE; level++) {
        if (is_word(literal->text, level_names[level])) {
            literal->is_number = true;
            literal->number = number_of_integer(level);
        }
    }
    return literal->is_number;
}

static bool settle_activity(struct literal *literal)
{
    for (size_t i = 0; i < literal->length; i++)
        literal->text[i] = (char)tolower((unsigned char)literal->text[i]);
    return literal->length == 2 * ACTIVITY_BYTES && strspn(literal->text, "0123456789abcdef") == literal->length;
}

/* A built-in name has one type, so a value that could never suit it is an error. Returns what it should have been. */
static const char *settle_literal(struct node *node)
{
    struct literal *literal = &node->literal;
    bool is_equality = node->orders == ORDER_EQUAL || node->orders == ORDER_UNEQUAL;
    if (literal->is_null)
        return is_equality ? NULL : "a number or a string, since null has no order";
    switch (node->name.kind) {
    case NAME_FIELD:
        return NULL;
    case NAME_LEVEL:
        return settle_level(literal) ? NULL : "critical, error, warning, info or verbose";
    case NAME_ACTIVITY:
        return settle_activity(literal) ? NULL : "32 hexadecimal digits in quotes";
    case NAME_EVENT:
    case NAME_PROVIDER:
    case NAME_PROCESS:
        return literal->text ? NULL : "a string in quotes";
    default:
        return literal->is_number ? NULL : "a number";
    }
}

static bool check_literal(struct parser *parser, struct node *node, const char *start)
{
    const char *wanted = settle_literal(node);
    return !wanted || lexer_fail(&parser->lexer, start, "expected %s", wanted);
}

static bool parse_right_side(struct parser *parser, struct node *node)
{
    const char *start = parser->lexer.token.start;
    if (at_literal(parser) || (node->name.kind == NAME_LEVEL && at(parser, TOKEN_WORD))) {
        node->kind = NODE_COMPARE;
        return take_literal(parser, &node->literal) && check_literal(parser, node, start);
    }
    /* `event == load` is far more likely to lack its quotes than to mean a field. */
    if (node->name.kind < NAME_LEVEL && !at(parser, TOKEN_FIELD))
        return expected(parser, "a string in quotes");
    node->kind = NODE_RELATE;
    if (!at(parser, TOKEN_OPEN))
        return at_name(parser) ? parse_name(parser, &node->other) : expected(parser, "a number, a string or a name");
    return advance(parser) && parse_name(parser, &node->other) &&
           (at(parser, TOKEN_CLOSE) ? advance(parser) : expected(parser, "\")\""));
}

static bool parse_pattern(struct parser *parser, struct node *node)
{
    const struct token *token = &parser->lexer.token;
    if (node->name.masked || (node->name.kind >= NAME_LEVEL && node->name.kind != NAME_FIELD))
        return expected(parser, "a comparison, since this is a number");
    if (!advance(parser))
        return false;
    if (!at(parser, TOKEN_LITERAL) || !token->literal.text)
        return expected(parser, "a pattern in quotes, such as \"web-*\"");
    if (token->literal.length > LIMIT_FILTER_PATTERN_BYTES)
        return lexer_fail(&parser->lexer, token->start, "expected a pattern of at most %d bytes",
                          LIMIT_FILTER_PATTERN_BYTES);
    node->kind = NODE_GLOB;
    return take_literal(parser, &node->literal);
}

/* `node` is a name by itself so far. */
static struct node *finish_test(struct parser *parser, struct node *node)
{
    if (at(parser, TOKEN_GLOB) || at(parser, TOKEN_NOT_GLOB)) {
        node->orders = at(parser, TOKEN_GLOB) ? ORDER_EQUAL : ORDER_UNEQUAL;
        return parse_pattern(parser, node) ? node : NULL;
    }
    if (!at(parser, TOKEN_COMPARISON))
        return node;
    node->orders = parser->lexer.token.orders;
    return advance(parser) && parse_right_side(parser, node) ? node : NULL;
}

static bool parse_literal_first(struct parser *parser, struct node *node)
{
    const char *start = parser->lexer.token.start;
    if (!take_literal(parser, &node->literal))
        return false;
    if (!at(parser, TOKEN_COMPARISON))
        return expected(parser, "a comparison such as ==");
    unsigned orders = parser->lexer.token.orders;
    bool has_side = orders != ORDER_EQUAL && orders != ORDER_UNEQUAL;
    node->orders = has_side ? orders ^ (ORDER_LESS | ORDER_GREATER) : orders;
    return advance(parser) && parse_name(parser, &node->name) && check_literal(parser, node, start);
}

static struct node *parse_either(struct parser *parser);
static struct node *parse_single(struct parser *parser);

static struct node *parse_nested(struct parser *parser)
{
    bool negates = at(parser, TOKEN_NOT);
    if (++parser->depth > LIMIT_FILTER_DEPTH) {
        lexer_fail(&parser->lexer, parser->lexer.token.start, "expected at most %d levels of nesting",
                   LIMIT_FILTER_DEPTH);
        return NULL;
    }
    struct node *inner = !advance(parser) ? NULL : negates ? parse_single(parser) : parse_either(parser);
    parser->depth--;
    if (!inner || negates)
        return inner ? add_node(parser, NODE_NOT, inner, NULL) : NULL;
    if (!(at(parser, TOKEN_CLOSE) ? advance(parser) : expected(parser, "&&, || or \")\"")))
        return NULL;
    return inner->kind == NODE_TRUTH ? finish_test(parser, inner) : inner;
}

static struct node *parse_single(struct parser *parser)
{
    if (at(parser, TOKEN_NOT) || at(parser, TOKEN_OPEN))
        return parse_nested(parser);
    struct node *node = add_node(parser, at_literal(parser) ? NODE_COMPARE : NODE_TRUTH, NULL, NULL);
    if (at_literal(parser))
        return parse_literal_first(parser, node) ? node : NULL;
    bool named = at_name(parser) ? parse_name(parser, &node->name) : expected(parser, "a name, \"!\" or \"(\"");
    return named ? finish_test(parser, node) : NULL;
}

static struct node *parse_chain(struct parser *parser, enum token_kind joint, struct node *(*part)(struct parser *))
{
    struct node *node = part(parser);
    while (node && at(parser, joint)) {
        struct node *right = advance(parser) ? part(parser) : NULL;
        node = right ? add_node(parser, joint == TOKEN_AND ? NODE_AND : NODE_OR, node, right) : NULL;
    }
    return node;
}

static struct node *parse_both(struct parser *parser)
{
    return parse_chain(parser, TOKEN_AND, parse_single);
}

static struct node *parse_either(struct parser *parser)
{
    return parse_chain(parser, TOKEN_OR, parse_both);
}

static bool parse_whole(struct parser *parser)
{
    const char *text = parser->lexer.text;
    if (strlen(text) > LIMIT_FILTER_BYTES)
        return lexer_fail(&parser->lexer, text + LIMIT_FILTER_BYTES, "expected the end; a filter has at most %d bytes",
                          LIMIT_FILTER_BYTES);
    parser->filter->root = advance(parser) ? parse_either(parser) : NULL;
    if (!parser->filter->root || at(parser, TOKEN_END))
        return parser->filter->root != NULL;
    const struct node *last = parser->filter->root;
    while (last->left)
        last = last->right ? last->right : last->left;
    return expected(parser, last->kind == NODE_TRUTH ? "a comparison, ~, &&, || or the end" : "&&, || or the end");
}

struct filter *filter_compile(const char *field, const char *text, struct error *error)
{
    struct filter *filter = allocate(sizeof *filter);
    *filter = (struct filter){.text = copy_string(text)};
    struct parser parser = {.lexer = {field, text, error, {.end = text}}, .filter = filter};
    bool valid = parse_whole(&parser);
    literal_clear(&parser.lexer.token.literal);
    if (valid)
        return filter;
    filter_release(filter);
    return NULL;
}

void filter_release(struct filter *filter)
{
    if (!filter)
        return;
    for (size_t i = 0; i < filter->nodes.count; i++) {
        struct node *node = filter->nodes.items[i];
        free(node->name.field);
        free(node->other.field);
        literal_clear(&node->literal);
        free(node);
    }
    free(filter->nodes.items);
    free(filter->text);
    free(filter);
}

const char *filter_text(const struct filter *filter)
{
    return filter ? filter->text : NULL;
}
