/* The two files by which Linux perf names generated code: the perf map and jitdump. */
#ifndef PROTO_PERF_FILES_H
#define PROTO_PERF_FILES_H

#include "proto/code_change.h"
#include "proto/span_tree.h"

#define PERF_MAP_SPAN_BYTES 34 /* two numbers of 16 digits, and a space after each */
#define PERF_MAP_MAX_LINE (PERF_MAP_SPAN_BYTES + 3 * RINGSIDE_MAX_CODE_NAME + 1)

/* Writes "START SIZE ". If `padded`, it always takes PERF_MAP_SPAN_BYTES, so that it can be changed in place. */
char *perf_map_write_span(char *at, struct span span, bool padded);

/* Writes the name and the newline. */
char *perf_map_write_name(char *at, const char *name);

#define JITDUMP_HEADER_BYTES 40

/* A larger range is cut to this, since perf makes an ELF file of each. */
#define JITDUMP_MAX_CODE_BYTES (16 * MIB)

struct jitdump_load {
    uint32_t pid;
    int64_t time;   /* CLOCK_MONOTONIC, as `perf record -k 1` uses */
    uint64_t index; /* unique in the file */
    struct span span;
    const struct code_description *description;
    bool with_lines;
};

void jitdump_write_header(uint8_t bytes[JITDUMP_HEADER_BYTES], uint32_t pid, int64_t time);

/* The records for a range, up to where its code begins: `span.size` bytes of code must follow them. */
size_t jitdump_load_size(const struct jitdump_load *load);
void jitdump_write_load(uint8_t *at, const struct jitdump_load *load);

#endif
