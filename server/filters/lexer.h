/* Cutting a filter's text into tokens. Only the parser uses it. Any thread. */
#ifndef SERVER_FILTERS_LEXER_H
#define SERVER_FILTERS_LEXER_H

#include "server/filters/syntax.h"

enum token_kind {
    TOKEN_END,
    TOKEN_WORD,  /* `literal.text` is the word */
    TOKEN_FIELD, /* in backticks or after "fields."; the same */
    TOKEN_LITERAL,
    TOKEN_COMPARISON,
    TOKEN_GLOB,
    TOKEN_NOT_GLOB,
    TOKEN_MASK,
    TOKEN_AND,
    TOKEN_OR,
    TOKEN_NOT,
    TOKEN_OPEN,
    TOKEN_CLOSE,
    TOKEN_STRAY,
};

struct token {
    enum token_kind kind;
    const char *start;
    const char *end;
    unsigned orders;
    struct literal literal;
};

struct lexer {
    const char *field;
    const char *text;
    struct error *error;
    struct token token; /* begin with its `end` at the text; whoever takes its literal leaves zeros there */
};

bool lexer_advance(struct lexer *lexer);

/* Always false: sets an error with the column of `at`. */
PRINTF_LIKE(3) bool lexer_fail(struct lexer *lexer, const char *at, const char *format, ...);

struct number number_of_integer(__int128_t value);
void literal_clear(struct literal *literal);

#endif
