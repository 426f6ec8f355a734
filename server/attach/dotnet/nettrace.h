/*
 * The nettrace format, versions 4 and 5, from untrusted bytes that come in any pieces. It knows no sockets and no
 * processes. The format is specified in microsoft/perfview, src/TraceEvent/EventPipe/.
 */
#ifndef SERVER_ATTACH_DOTNET_NETTRACE_H
#define SERVER_ATTACH_DOTNET_NETTRACE_H

#include "proto/bytes.h"
#include "proto/span_tree.h"
#include "server/base/buffer.h"

#define NETTRACE_MAX_BLOCK_BYTES (4 * MIB)
#define NETTRACE_MAX_TYPES 16384
#define NETTRACE_MAX_TYPE_BYTES (16 * MIB) /* of all together */
#define NETTRACE_MAX_THREADS 262144

/* What a metadata record says. It lasts as long as the parser. */
struct nettrace_type {
    struct span key;
    char provider[256];
    char name[256]; /* empty for the runtime's own events */
    uint32_t id;
    uint32_t version;
    uint32_t level;
    uint64_t keywords;
    void *notes; /* the listener's: NULL, or one allocation, which the parser frees */
    size_t description_bytes;
    uint8_t description[]; /* of its fields, as it came */
};

struct nettrace_event {
    struct nettrace_type *type;
    uint32_t tid;
    int64_t time; /* nanoseconds on the process's CLOCK_MONOTONIC */
    struct byte_reader payload;
};

struct nettrace_listener {
    void (*event)(void *context, const struct nettrace_event *event);
    void (*loss)(void *context, uint32_t tid, uint64_t count);
    void *context;
};

/* Set the listener, and leave the rest zero. */
struct nettrace {
    struct nettrace_listener listener;
    const char *fault; /* why it reads no further, or NULL */
    bool ended;        /* the stream's end mark has come */
    int64_t sync_time; /* one moment, as events are stamped... */
    int64_t sync_wall; /* ...and as a time of day, to the millisecond */

    uint64_t frequency; /* 0 until the header has come */
    uint64_t position;  /* of `pending` in the stream */
    struct buffer pending;
    struct span_tree types;
    size_t type_bytes;
    struct span_tree threads;
};

/* False once there is a fault. */
bool nettrace_feed(struct nettrace *parser, const void *bytes, size_t size);
void nettrace_clear(struct nettrace *parser);

/* Reads UTF-16 up to its NUL, and writes as many whole characters as fit, in UTF-8 with a NUL. Returns the length. */
size_t nettrace_read_text(struct byte_reader *reader, char *text, size_t capacity);

/* Writes one character, and returns its length. Half of a surrogate pair becomes U+FFFD. */
size_t nettrace_put_character(char text[4], uint32_t character);

#endif
