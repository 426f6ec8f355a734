#include "server/attach/perf_map_parser.h"

#include <ctype.h>
#include <string.h>

#include "proto/utf8.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static const char *skip_blanks(const char *at, const char *end)
{
    while (at < end && isblank((unsigned char)*at))
        at++;
    return at;
}

/* Returns the start of the next word, or NULL if there is no number here, or no word after it. */
static const char *read_hex(const char *at, const char *end, uint64_t *value)
{
    if (end - at > 2 && at[0] == '0' && tolower((unsigned char)at[1]) == 'x')
        at += 2;
    const char *first = at;
    for (*value = 0; at < end && isxdigit((unsigned char)*at); at++) {
        if (*value >> 60)
            return NULL;
        *value = *value << 4 | (uint64_t)(*at <= '9' ? *at - '0' : tolower((unsigned char)*at) - 'a' + 10);
    }
    const char *next = skip_blanks(at, end);
    return at > first && next > at && next < end ? next : NULL;
}

static void end_line(struct perf_map_parser *parser)
{
    const char *at = parser->line, *end = at + parser->length;
    parser->length = 0;
    if (end - at >= 3 && memcmp(at, BYTE_ORDER_MARK, 3) == 0)
        at += 3;
    at = skip_blanks(at, end);
    while (end > at && isblank((unsigned char)end[-1]))
        end--;
    if (at == end)
        return;

    char name[3 * PERF_MAP_LINE_BYTES + 1];
    struct perf_map_line line = {.name = name};
    at = read_hex(at, end, &line.start);
    at = at ? read_hex(at, end, &line.size) : NULL;
    if (!at || line.start + MAX(line.size, 1) < line.start) {
        if (parser->unreadable++ == 0)
            parser->first_unreadable = parser->newlines + 1;
        return;
    }
    size_t length = (size_t)(utf8_copy_line(name, at, (size_t)(end - at)) - name);
    if (length > RINGSIDE_MAX_CODE_NAME)
        for (length = RINGSIDE_MAX_CODE_NAME; (name[length] & 0xc0) == 0x80;)
            length--;
    name[length] = '\0';
    parser->lines++;
    parser->take(parser->context, &line);
}

void perf_map_parser_feed(struct perf_map_parser *parser, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] == '\n' || bytes[i] == '\r')
            end_line(parser);
        else if (parser->length < sizeof parser->line)
            parser->line[parser->length++] = bytes[i];
        parser->newlines += bytes[i] == '\n';
    }
}

void perf_map_parser_finish(struct perf_map_parser *parser)
{
    end_line(parser);
}
