/* Any bytes as a perf map, as a `maps` file of /proc, and as each kind of value that a user types. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "proto/mappings.h"
#include "proto/perf_files.h"
#include "proto/units.h"
#include "server/attach/perf_map_parser.h"
#include "server/base/parse.h"
#include "server/collections/numbers.h"
#include "server/json/values.h"
#include "server/queries/summary.h"
#include "tests/fuzz/support/fuzz.h"

void fuzz_prepare(void)
{
    static const char *const texts[] = {
        "7f1c00001000 40 JS:*f\xc3\xa9 a.js:1:2\n0x7F1C00002000 0x0 stub<1> \xf0\x9f\x98\x80\xff\r\nno\n10 8 last",
        "\357\273\277ffffffffffffff00 ff \t\xe2\x80\xa8 end \n",
        "00400000-00452000 r-xp 00001000 08:02 1735   /bin/a b (deleted)\n7ffd1000-7ffd3000 r-xp 0 00:00 0 [vdso]\n",
        "2026-02-28T23:59:59.123456789+05:30",
        "2262-04-11t23:47:16Z",
        "18446744073709551615",
        "0xffffffffffffffff",
        " 1.5 GiB",
        "250.25ms",
        "1-20,35,7",
        "0.5,0.999",
    };
    fuzz_add_texts(texts, COUNT_OF(texts));
    AUTO_BUFFER long_line = {0};
    for (buffer_append_text(&long_line, "1 1 "); long_line.length < 3 * PATH_MAX;)
        buffer_append_text(&long_line, "\xe2\x82\xac");
    fuzz_add_seed(long_line.bytes, long_line.length);
}

/* Writes the line as the product's own writer does. */
static void rewrite_line(void *context, const struct perf_map_line *line)
{
    size_t length = strlen(line->name);
    fuzz_require(length > 0 && length <= RINGSIDE_MAX_CODE_NAME && fuzz_is_utf8(line->name, length));
    fuzz_require(!strpbrk(line->name, "\r\n") && line->start + line->size >= line->start);
    char *at = perf_map_write_span(buffer_reserve(context, PERF_MAP_MAX_LINE), (struct span){line->start, line->size},
                                   line->start % 2);
    buffer_end_at(context, perf_map_write_name(at, line->name));
}

static struct perf_map_parser parse_perf_map(const char *text, size_t size, size_t piece, struct buffer *lines)
{
    struct perf_map_parser parser = {.take = rewrite_line, .context = lines};
    for (size_t at = 0; at < size; at += piece)
        perf_map_parser_feed(&parser, text + at, MIN(piece, size - at));
    perf_map_parser_finish(&parser);
    return parser;
}

static void try_as_perf_map(const char *text, size_t size)
{
    AUTO_BUFFER whole = {0};
    AUTO_BUFFER pieces = {0};
    struct perf_map_parser first = parse_perf_map(text, size, size, &whole);
    struct perf_map_parser second = parse_perf_map(text, size, 1 + size % 61, &pieces);
    fuzz_require_same(&whole, &pieces);
    fuzz_require(first.unreadable == second.unreadable);
    fuzz_require(first.first_unreadable <= first.newlines + 1);
    /* Only a name of nothing but control characters, which became blanks, is unreadable the second time. */
    pieces.length = 0;
    second = parse_perf_map(whole.bytes, whole.length, whole.length, &pieces);
    fuzz_require(second.lines + second.unreadable == first.lines);
}

static void try_as_mappings(const uint8_t *bytes, size_t size)
{
    AUTO_FUZZ_FILE file = fuzz_file_create(bytes, size, 0);
    fuzz_require(lseek(file.fd, 0, SEEK_SET) == 0);
    struct mapping_reader reader = {0};
    struct mapping mapping;
    while (mapping_read(&reader, file.fd, &mapping) > 0)
        fuzz_require(memchr(mapping.path, '\0', sizeof mapping.path) &&
                     (mapping.path[0] == '/' || strcmp(mapping.path, VDSO_PATH) == 0));
}

/* What is taken must be taken again, as the same value, once it has been written down. */
static void try_as_values(const char *text)
{
    char again[JSON_SCALAR_ROOM];
    struct error error;
    uint64_t number, same_number;
    int64_t time, same_time;
    if (parse_unsigned(text, &number))
        fuzz_require(number == strtoull(text, NULL, strpbrk(text, "xX") ? 16 : 10));
    if (parse_address("address", text, &number, &error))
        fuzz_require(number == strtoull(text, NULL, 16));
    if (parse_size(text, &number)) {
        snprintf(again, sizeof again, "%" PRIu64, number);
        fuzz_require(!parse_size(again, &same_number) || same_number == number);
    }
    if (parse_duration(text, &time))
        fuzz_require(time >= 0);
    if (parse_time("time", text, &time, &error)) {
        *json_put_bare_time(again, time, &(struct time_memo){0}) = '\0';
        fuzz_require(parse_time("time", again, &same_time, &error) && same_time == time);
    }

    number_set set = {0};
    bool is_set = numbers_parse("contexts", text, 1000, &set, &error);
    for (size_t i = 0; is_set && i < set.count; i++)
        fuzz_require(set.items[i].first > (i ? set.items[i - 1].last : 0) && set.items[i].first <= set.items[i].last &&
                     set.items[i].last <= 1000);
    free(set.items);

    struct question question;
    bool is_question = question_parse(&question, &(struct question_text){.field = "a", .quantiles = text}, &error);
    for (size_t i = 0; is_question && i < question.quantile_count; i++)
        fuzz_require(question.quantiles[i] >= 0 && question.quantiles[i] <= 1);
    question_parse(&question, &(struct question_text){.field = text, .interval = text}, &error);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    try_as_perf_map((const char *)bytes, size);
    try_as_mappings(bytes, size);
    AUTO_FREE char *text = fuzz_text(bytes, size);
    try_as_values(text);
    return 0;
}
