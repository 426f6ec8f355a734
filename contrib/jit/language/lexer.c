#include "language/lexer.h"

#include "support.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const char *const keywords[] = {"break", "class", "continue", "else", "fn",  "if",   "is",
                                       "new",   "nil",   "return",   "self", "var", "while"};
static const char *const pairs[] = {"<<", ">>", "<=", ">=", "==", "!=", "&&", "||"};
static const char singles[] = "+-*/%&|^<>=!(){},.:;";

static bool is_listed(const char *text, const char *const *list, size_t count)
{
    for (size_t index = 0; index < count; index++)
        if (strcmp(list[index], text) == 0)
            return true;
    return false;
}

static bool is_word_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_';
}

/* Returns how many lines ended. */
static uint32_t skip_space_and_comments(struct lexer *lexer)
{
    uint32_t lines = 0;
    for (bool in_comment = false; lexer->at < lexer->end; lexer->at++) {
        if (*lexer->at == '\n') {
            lines++;
            in_comment = false;
        } else if (*lexer->at == '#') {
            in_comment = true;
        } else if (!in_comment && !isspace((unsigned char)*lexer->at)) {
            break;
        }
    }
    return lines;
}

static int64_t integer_of(const struct token *token)
{
    int64_t integer = 0;
    for (const char *digit = token->spelling.text; *digit; digit++) {
        if (!isdigit((unsigned char)*digit))
            fail(token->line, "`%s` is not a number", token->spelling.text);
        if (integer > (MAX_INTEGER - (*digit - '0')) / 10)
            fail(token->line, "an integer is at most %" PRId64, MAX_INTEGER);
        integer = 10 * integer + (*digit - '0');
    }
    return integer;
}

static void scan_word(struct lexer *lexer, struct token *token)
{
    char *text = token->spelling.text;
    for (size_t length = 0; lexer->at < lexer->end && is_word_byte(*lexer->at); length++) {
        if (length == MAX_NAME)
            fail(token->line, "a name or number has at most %d characters", MAX_NAME);
        text[length] = *lexer->at++;
    }
    if (isdigit((unsigned char)text[0])) {
        token->kind = TOKEN_INTEGER;
        token->integer = integer_of(token);
    } else {
        token->kind = is_listed(text, keywords, COUNT_OF(keywords)) ? TOKEN_FIXED : TOKEN_NAME;
    }
}

static void scan_punctuation(struct lexer *lexer, struct token *token)
{
    unsigned char first = (unsigned char)*lexer->at;
    if (!isgraph(first))
        fail(token->line, "unexpected byte 0x%02x", first);
    if (!strchr(singles, first))
        fail(token->line, "unexpected character `%c`", first);

    char *text = token->spelling.text;
    memcpy(text, lexer->at, lexer->end - lexer->at > 1 ? 2 : 1);
    if (!is_listed(text, pairs, COUNT_OF(pairs)))
        text[1] = '\0';
    lexer->at += strlen(text);
    token->kind = TOKEN_FIXED;
}

struct token lexer_take(struct lexer *lexer)
{
    struct token taken = lexer->next;
    lexer->line = taken.line;
    lexer->next = (struct token){.kind = TOKEN_END, .line = taken.line + skip_space_and_comments(lexer)};
    if (lexer->at == lexer->end)
        lexer->next.line = taken.line;
    else if (is_word_byte(*lexer->at))
        scan_word(lexer, &lexer->next);
    else
        scan_punctuation(lexer, &lexer->next);
    return taken;
}

void lexer_start(struct lexer *lexer, const char *source, size_t size)
{
    *lexer = (struct lexer){.at = source, .end = source + size, .next.line = 1};
    lexer_take(lexer);
}

bool lexer_sees(const struct lexer *lexer, const char *fixed)
{
    return lexer->next.kind == TOKEN_FIXED && strcmp(lexer->next.spelling.text, fixed) == 0;
}

bool lexer_accept(struct lexer *lexer, const char *fixed)
{
    if (!lexer_sees(lexer, fixed))
        return false;
    lexer_take(lexer);
    return true;
}

void lexer_expect(struct lexer *lexer, const char *fixed)
{
    if (lexer_accept(lexer, fixed))
        return;
    char wanted[16];
    snprintf(wanted, sizeof wanted, "`%s`", fixed);
    lexer_fail(lexer, wanted);
}

struct name lexer_expect_name(struct lexer *lexer)
{
    if (lexer->next.kind != TOKEN_NAME)
        lexer_fail(lexer, "a name");
    return lexer_take(lexer).spelling;
}

void lexer_fail(const struct lexer *lexer, const char *wanted)
{
    if (lexer->next.kind == TOKEN_END)
        fail(lexer->next.line, "expected %s, found the end of the file", wanted);
    fail(lexer->next.line, "expected %s, found `%s`", wanted, lexer->next.spelling.text);
}
