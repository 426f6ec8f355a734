#include "proto/perf_files.h"

#include "proto/bytes.h"
#include "proto/processor.h"
#include "proto/utf8.h"

static char *write_hex(char *at, uint64_t value, bool padded)
{
    for (int shift = padded ? 60 : (63 - __builtin_clzll(value | 1)) / 4 * 4; shift >= 0; shift -= 4)
        *at++ = "0123456789abcdef"[value >> shift & 15];
    *at++ = ' ';
    return at;
}

char *perf_map_write_span(char *at, struct span span, bool padded)
{
    return write_hex(write_hex(at, span.start, padded), span.size, padded);
}

char *perf_map_write_name(char *at, const char *name)
{
    /* perf skips a line whose name is shorter than this. */
    char *end = utf8_copy_line(at, name, strlen(name));
    while (end - at < 3)
        *end++ = ' ';
    *end++ = '\n';
    return end;
}

enum {
    JITDUMP_MAGIC = 0x4A695444,
    JITDUMP_CODE_LOAD = 0,
    JITDUMP_DEBUG_INFO = 2,
    RECORD_HEADER_BYTES = 16,
    CODE_LOAD_BYTES = RECORD_HEADER_BYTES + 40,
    DEBUG_INFO_BYTES = RECORD_HEADER_BYTES + 16,
    DEBUG_ENTRY_BYTES = 16,
};

void jitdump_write_header(uint8_t bytes[JITDUMP_HEADER_BYTES], uint32_t pid, int64_t time)
{
    const uint32_t words[] = {JITDUMP_MAGIC, 1, JITDUMP_HEADER_BYTES, PROCESSOR_ELF_MACHINE, 0, pid};
    put_number(put_number(put_bytes(bytes, words, sizeof words), (uint64_t)time, 8), 0, 8);
}

static uint8_t *put_record_header(uint8_t *at, uint32_t id, size_t size, int64_t time)
{
    return put_number(put_number(put_number(at, id, 4), size, 4), (uint64_t)time, 8);
}

static size_t put_debug_entry(uint8_t *entries, size_t used, uint64_t address, struct ringside_code_line line)
{
    if (entries)
        put_string(put_number(put_number(entries + used, address, 8), line.line, 8), line.file);
    return used + DEBUG_ENTRY_BYTES + strlen(line.file) + 1;
}

/* Measures the entries, and writes them unless `entries` is NULL. The format has no inlining: innermost rows only. */
static size_t put_debug_entries(uint8_t *entries, const struct jitdump_load *load, uint64_t *count)
{
    size_t used = 0;
    struct ringside_code_line last = {0};
    *count = 0;
    for (size_t i = 0; load->with_lines && i < load->description->line_count; i++) {
        struct ringside_code_line line = code_line(load->description, i);
        if (!line.file || line.line == 0 || line.offset >= load->span.size || (last.file && line.offset == last.offset))
            continue;
        used = put_debug_entry(entries, used, load->span.start + line.offset, line);
        last = line;
        ++*count;
    }
    /* perf ends the table at its last entry, so the last line needs one more to reach the end of the code. */
    if (last.file) {
        used = put_debug_entry(entries, used, span_end(&load->span), last);
        ++*count;
    }
    return used;
}

size_t jitdump_load_size(const struct jitdump_load *load)
{
    uint64_t count;
    size_t entry_bytes = put_debug_entries(NULL, load, &count);
    return (count ? DEBUG_INFO_BYTES + entry_bytes : 0) + CODE_LOAD_BYTES + strlen(code_name(load->description)) + 1;
}

void jitdump_write_load(uint8_t *at, const struct jitdump_load *load)
{
    uint64_t count;
    size_t entry_bytes = put_debug_entries(NULL, load, &count);
    if (count) {
        at = put_record_header(at, JITDUMP_DEBUG_INFO, DEBUG_INFO_BYTES + entry_bytes, load->time);
        at = put_number(put_number(at, load->span.start, 8), count, 8);
        at += put_debug_entries(at, load, &count);
    }
    const char *name = code_name(load->description);
    at = put_record_header(at, JITDUMP_CODE_LOAD, CODE_LOAD_BYTES + strlen(name) + 1 + load->span.size, load->time);
    at = put_number(put_number(at, load->pid, 4), load->pid, 4);
    const uint64_t words[] = {load->span.start, load->span.start, load->span.size, load->index};
    put_string(put_bytes(at, words, sizeof words), name);
}
