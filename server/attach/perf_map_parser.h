/* The lines of a perf map, from untrusted bytes that come in any pieces. It knows no files and no processes. */
#ifndef SERVER_ATTACH_PERF_MAP_PARSER_H
#define SERVER_ATTACH_PERF_MAP_PARSER_H

#include "include/ringside.h"
#include "proto/basics.h"

/* Of a longer line the rest is skipped: it could only be more of a name that is cut anyway. */
#define PERF_MAP_LINE_BYTES (RINGSIDE_MAX_CODE_NAME + 128)

struct perf_map_line {
    uint64_t start;
    uint64_t size;    /* may be 0; the range does not wrap */
    const char *name; /* valid UTF-8 on one line, of at most RINGSIDE_MAX_CODE_NAME bytes */
};

/* Set the first two, and leave the rest zero. */
struct perf_map_parser {
    void (*take)(void *context, const struct perf_map_line *line);
    void *context;

    uint64_t lines; /* that were read */
    uint64_t unreadable;
    uint64_t first_unreadable; /* its line number */
    uint64_t newlines;
    size_t length; /* of the line that has yet to end */
    char line[PERF_MAP_LINE_BYTES];
};

void perf_map_parser_feed(struct perf_map_parser *parser, const char *bytes, size_t size);

/* No more will come, so a last line with no newline is as whole as it will get. */
void perf_map_parser_finish(struct perf_map_parser *parser);

#endif
