/* Cuts source text into tokens, one ahead of the parser. */
#ifndef JIT_LEXER_H
#define JIT_LEXER_H

#include "language/program.h"

#include <stddef.h>

enum token_kind {
    TOKEN_END,
    TOKEN_NAME,
    TOKEN_INTEGER,
    TOKEN_FIXED /* a keyword or punctuation */
};

struct token {
    enum token_kind kind;
    uint32_t line;
    struct name spelling;
    int64_t integer;
};

struct lexer {
    const char *at, *end;
    struct token next;
    uint32_t line; /* of the token that was taken last */
};

void lexer_start(struct lexer *lexer, const char *source, size_t size);
struct token lexer_take(struct lexer *lexer);

/* `fixed` is a keyword or punctuation. `sees` only looks, `accept` takes it if it is next, `expect` insists. */
bool lexer_sees(const struct lexer *lexer, const char *fixed);
bool lexer_accept(struct lexer *lexer, const char *fixed);
void lexer_expect(struct lexer *lexer, const char *fixed);
struct name lexer_expect_name(struct lexer *lexer);

/* Fails with "expected WANTED, found" the next token. */
_Noreturn void lexer_fail(const struct lexer *lexer, const char *wanted);

#endif
