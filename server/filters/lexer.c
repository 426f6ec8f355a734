#include "server/filters/lexer.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

#include "proto/units.h"
#include "server/base/parse.h"

#define DIGITS "0123456789"
#define BEYOND_64_BITS ((__int128_t)1 << 70)
#define MAX_NUMBER_BYTES 400

/* The longer come first. */
static const struct {
    const char *text;
    enum token_kind kind;
    unsigned orders;
} operators[] = {
    {"==", TOKEN_COMPARISON, ORDER_EQUAL},
    {"!=", TOKEN_COMPARISON, ORDER_UNEQUAL},
    {"<=", TOKEN_COMPARISON, ORDER_LESS | ORDER_EQUAL},
    {">=", TOKEN_COMPARISON, ORDER_GREATER | ORDER_EQUAL},
    {"!~", TOKEN_NOT_GLOB, 0},
    {"&&", TOKEN_AND, 0},
    {"||", TOKEN_OR, 0},
    {"<", TOKEN_COMPARISON, ORDER_LESS},
    {">", TOKEN_COMPARISON, ORDER_GREATER},
    {"~", TOKEN_GLOB, 0},
    {"&", TOKEN_MASK, 0},
    {"!", TOKEN_NOT, 0},
    {"(", TOKEN_OPEN, 0},
    {")", TOKEN_CLOSE, 0},
};

static bool continues_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

bool lexer_fail(struct lexer *lexer, const char *at, const char *format, ...)
{
    char cause[400];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    unsigned column = 1;
    for (const char *before = lexer->text; before < at; before++)
        column += !continues_character(*before);
    error_set(lexer->error, ERROR_INVALID, "%s: column %u: %s", lexer->field, column, cause);
    lexer->error->column = column;
    return false;
}

void literal_clear(struct literal *literal)
{
    free(literal->text);
    free(literal->pattern);
    *literal = (struct literal){0};
}

/* ---- Numbers ---- */

struct number number_of_integer(__int128_t value)
{
    return (struct number){value, false, true, (double)value, (float)value};
}

/* The whole part is worked out from the digits, since no floating-point type holds both it and a fraction. */
static bool read_decimal(const char *text, struct number *number)
{
    bool negative = *text == '-';
    const char *digits = text + negative, *point = digits + strspn(digits, DIGITS);
    const char *end = *point == '.' ? point + 1 + strspn(point + 1, DIGITS) : point, *rest = end;
    long exponent = 0;
    if ((*end == 'e' || *end == 'E') && isdigit((unsigned char)end[1 + (end[1] == '-' || end[1] == '+')]))
        exponent = strtol(end + 1, (char **)&rest, 10);
    if (*rest || end - digits == (*point == '.'))
        return false;

    *number = (struct number){.real = strtod(text, NULL), .single = strtof(text, NULL)};
    long whole_digits = point - digits + MAX(MIN(exponent, 2 * MAX_NUMBER_BYTES), -2 * MAX_NUMBER_BYTES);
    for (const char *at = digits; at < end || whole_digits > 0; at += at < end) {
        if (at < end && *at == '.')
            continue;
        int digit = at < end ? *at - '0' : 0;
        if (whole_digits-- > 0)
            number->floor = MIN(number->floor * 10 + digit, BEYOND_64_BITS);
        else
            number->has_fraction |= digit != 0;
    }
    if (negative)
        number->floor = -number->floor - number->has_fraction;
    return true;
}

static bool read_plain_number(const char *text, struct number *number)
{
    uint64_t value;
    if (!parse_unsigned(text + (*text == '-'), &value))
        return strlen(text) <= MAX_NUMBER_BYTES && read_decimal(text, number);
    *number = number_of_integer(*text == '-' ? -(__int128_t)value : value);
    return true;
}

static bool read_quantity(const char *text, struct number *number)
{
    bool negative = *text == '-';
    int64_t duration;
    uint64_t value;
    if (parse_duration(text + negative, &duration))
        value = (uint64_t)duration;
    else if (!parse_size(text + negative, &value))
        return false;
    *number = number_of_integer(negative ? -(__int128_t)value : value);
    return true;
}

static bool lex_number(struct lexer *lexer, struct token *token)
{
    const char *at = token->start + 1;
    while (isalnum((unsigned char)*at) || *at == '.' || *at == '_' ||
           ((*at == '-' || *at == '+') && (at[-1] == 'e' || at[-1] == 'E')))
        at++;
    token->end = at;
    token->kind = TOKEN_LITERAL;
    token->literal.is_number = true;
    AUTO_FREE char *text = format_string("%.*s", (int)(at - token->start), token->start);
    if (at[-1] == 'M' && isdigit((unsigned char)at[-2]))
        return lexer_fail(lexer, at - 1, "expected MiB or min, since M could be either");
    return read_plain_number(text, &token->literal.number) || read_quantity(text, &token->literal.number) ||
           lexer_fail(lexer, token->start, "expected a number such as 42, -1.5e3, 0xff, 10ms or 64KiB, found \"%.40s\"",
                      text);
}

/* ---- Strings and names ---- */

static bool read_hex(const char *at, int count, uint64_t *value)
{
    char digits[8];
    return snprintf(digits, sizeof digits, "0x%.*s", count, at) == 2 + count && parse_unsigned(digits, value);
}

static void add_byte(struct literal *literal, uint64_t byte)
{
    literal->text[literal->length] = (char)byte;
    literal->pattern[literal->length++] = (uint8_t)byte;
}

static void add_character(struct literal *literal, uint64_t code)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    add_byte(literal, leads[following] | code >> 6 * following);
    while (following-- > 0)
        add_byte(literal, 0x80 | (code >> 6 * following & 0x3f));
}

/* `at` is at the u. JSON gives a character past U+FFFF as a surrogate pair. Returns as read_escape does. */
static size_t read_character(const char *at, struct literal *literal)
{
    uint64_t code, low;
    if (!read_hex(at + 1, 4, &code))
        return 0;
    if (code < 0xd800 || code >= 0xe000) {
        add_character(literal, code);
        return 5;
    }
    if (code >= 0xdc00 || strncmp(at + 5, "\\u", 2) != 0 || !read_hex(at + 7, 4, &low) || low < 0xdc00 || low >= 0xe000)
        return 0;
    add_character(literal, 0x10000 + ((code - 0xd800) << 10) + (low - 0xdc00));
    return 11;
}

/* Those of JSON and a few more. `at` is past the backslash. Returns how many bytes it took there, or 0. */
static size_t read_escape(const char *at, struct literal *literal)
{
    static const char letters[] = "bfnrt\\/\"'`*?", meanings[] = "\b\f\n\r\t\\/\"'`*?";
    const char *letter = *at ? strchr(letters, *at) : NULL;
    uint64_t value;
    if (letter) {
        add_byte(literal, (uint8_t)meanings[letter - letters]);
        return 1;
    }
    if (*at == 'x' && read_hex(at + 1, 2, &value)) {
        add_byte(literal, value);
        return 3;
    }
    return *at == 'u' ? read_character(at, literal) : 0;
}

static bool lex_quoted(struct lexer *lexer, struct token *token, const char *quote)
{
    struct literal *literal = &token->literal;
    literal->text = allocate_zeroed(strlen(quote));
    literal->pattern = allocate(strlen(quote) * sizeof *literal->pattern);
    const char *at = quote + 1;
    for (; *at != *quote; at++) {
        if (!*at)
            return lexer_fail(lexer, quote, "expected a closing %c for this one, found the end", *quote);
        if (*at == '\\') {
            size_t taken = read_escape(at + 1, literal);
            if (taken == 0)
                return lexer_fail(lexer, at, "expected an escape such as \\\\, \\\", \\n, \\*, \\x7f or \\u00e9");
            at += taken;
            continue;
        }
        add_byte(literal, (uint8_t)*at);
        if (*at == '*' || *at == '?')
            literal->pattern[literal->length - 1] = *at == '*' ? GLOB_ANY_TEXT : GLOB_ANY_CHARACTER;
    }
    token->end = at + 1;
    token->kind = *quote == '`' ? TOKEN_FIELD : TOKEN_LITERAL;
    literal->is_number = strlen(literal->text) == literal->length && read_plain_number(literal->text, &literal->number);
    return true;
}

static bool begins_word(char byte)
{
    return isalpha((unsigned char)byte) || byte == '_';
}

static bool lex_word(struct lexer *lexer, struct token *token)
{
    static const char prefix[] = "fields.";
    const char *start = token->start;
    bool is_field = strncmp(start, prefix, strlen(prefix)) == 0;
    start += is_field ? strlen(prefix) : 0;
    if (*start == '`')
        return lex_quoted(lexer, token, start);
    if (!begins_word(*start))
        return lexer_fail(lexer, start, "expected the name of a field");
    for (token->end = start; isalnum((unsigned char)*token->end) || *token->end == '_' || *token->end == '.';)
        token->end++;
    token->kind = is_field ? TOKEN_FIELD : TOKEN_WORD;
    token->literal.text = format_string("%.*s", (int)(token->end - start), start);
    return true;
}

/* A filter that was pasted from a page may have no-break spaces. */
static const char *skip_blanks(const char *at)
{
    for (at += strspn(at, " \t\r\n"); strncmp(at, "\xc2\xa0", 2) == 0; at += strspn(at, " \t\r\n"))
        at += 2;
    return at;
}

bool lexer_advance(struct lexer *lexer)
{
    struct token *token = &lexer->token;
    const char *at = skip_blanks(token->end);
    literal_clear(&token->literal);
    *token = (struct token){.kind = TOKEN_END, .start = at, .end = at};
    if (!*at)
        return true;
    if (*at == '"' || *at == '\'' || *at == '`')
        return lex_quoted(lexer, token, at);
    if (begins_word(*at))
        return lex_word(lexer, token);
    const char *digit = at + (*at == '-');
    if (isdigit((unsigned char)digit[*digit == '.']))
        return lex_number(lexer, token);
    for (size_t i = 0; i < COUNT_OF(operators); i++) {
        size_t length = strlen(operators[i].text);
        if (strncmp(at, operators[i].text, length) == 0) {
            *token = (struct token){operators[i].kind, at, at + length, operators[i].orders, {0}};
            return true;
        }
    }
    token->kind = TOKEN_STRAY;
    do
        token->end++;
    while (continues_character(*token->end));
    return true;
}
