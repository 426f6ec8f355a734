#include "server/attach/perf_map_parser.h"

#include "proto/utf8.h"
#include "server/base/buffer.h"
#include "tests/unit/suites.h"

static const char sample[] = "\xef\xbb\xbf"
                             "1000 10 plain\n0x7f00AB 0x2c two words \r\n\n\t20 0 label\n"
                             "g 1 no number\n1 10000000000000000 too large\n30 4\n40 4 a\xff\n50 4 unfinished";

static void print_line(void *text, const struct perf_map_line *line)
{
    size_t length = strlen(line->name);
    char clean[3 * RINGSIDE_MAX_CODE_NAME];
    require(length > 0 && length <= RINGSIDE_MAX_CODE_NAME, "a name of %zu bytes", length);
    require(utf8_copy_line(clean, line->name, length) == clean + length && !memcmp(clean, line->name, length),
            "a name is not one line of UTF-8");
    require(line->start + line->size >= line->start, "a range wraps");
    buffer_printf(text, "%llx+%llx=%s;", (unsigned long long)line->start, (unsigned long long)line->size, line->name);
}

static void parse(const char *bytes, size_t size, size_t piece, struct buffer *text)
{
    struct perf_map_parser parser = {.take = print_line, .context = text};
    for (size_t offset = 0; offset < size; offset += piece)
        perf_map_parser_feed(&parser, bytes + offset, MIN(piece, size - offset));
    perf_map_parser_finish(&parser);
    buffer_printf(text, "%d unreadable from %d", (int)parser.unreadable, (int)parser.first_unreadable);
}

START_TEST(lines_are_read_or_counted)
{
    AUTO_BUFFER text = {0};
    parse(sample, sizeof sample - 1, 1, &text);
    ck_assert_str_eq(buffer_text(&text), "1000+10=plain;7f00ab+2c=two words;20+0=label;40+4=a" UTF8_REPLACEMENT
                                         ";50+4=unfinished;3 unreadable from 5");
}
END_TEST

START_TEST(any_bytes_give_sound_lines_however_they_are_cut)
{
    uint64_t seed = 1;
    for (int round = 0; round < 5000; round++) {
        char bytes[sizeof sample + 2 * PERF_MAP_LINE_BYTES];
        size_t size = round % 50 ? sizeof sample : sizeof bytes;
        memset(bytes, (int)(next_random(&seed) & 0xff), size);
        memcpy(bytes, sample, sizeof sample);
        for (uint64_t count = next_random(&seed) % 8; count > 0; count--)
            bytes[next_random(&seed) % size] = (char)next_random(&seed);
        AUTO_BUFFER whole = {0};
        AUTO_BUFFER pieces = {0};
        parse(bytes, size, size, &whole);
        parse(bytes, size, 1 + next_random(&seed) % 20, &pieces);
        require(strcmp(buffer_text(&whole), buffer_text(&pieces)) == 0, "round %d depends on the cuts", round);
    }
}
END_TEST

void perf_map_parser_tests(TCase *tests)
{
    tcase_add_test(tests, lines_are_read_or_counted);
    tcase_add_test(tests, any_bytes_give_sound_lines_however_they_are_cut);
}
