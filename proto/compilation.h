/*
 * One compilation as bytes: a run of parts, each a u8 tag, a u32 length and that many bytes. The agent writes them into
 * the spool, and a collection stores them as a context. docs/collection-format.md is the specification. Any thread.
 *
 * Each `_size` gives the room that the matching `_put` fills, or PART_INVALID. A size past RINGSIDE_MAX_COMPILATION is
 * not exact, and never wraps.
 */
#ifndef PROTO_COMPILATION_H
#define PROTO_COMPILATION_H

#include "include/ringside_replay.h"
#include "proto/bytes.h"

#define PART_HEAD_BYTES 5
#define PART_INVALID UINT64_MAX
#define PART_PGO_ENTRY_BYTES 16

enum part_tag {
    PART_BEGIN = 1, /* compiler, target, name */
    PART_INPUT = 2,
    PART_OPTION = 3,      /* name, value */
    PART_QUERY = 4,       /* name, u32 size of the key, key, answer */
    PART_FILE = 5,        /* path, SHA-256, u64 size */
    PART_ABSENT_FILE = 6, /* path */
    /* The result. */
    PART_CODE = 7,
    PART_RELOCATIONS = 8, /* each as struct ringside_relocation */
    PART_PGO_SCHEMA = 9,  /* each u32 kind, i32 site, u32 count, u32 other */
    PART_OUTPUT = 10,     /* name, bytes */
    PART_END = 11,        /* u8 outcome, reason */
    /* Only in the spool. */
    PART_FILE_CONTENTS = 128, /* path, bytes */
    PART_DISCARD = 129,       /* forget the compilation so far */
};

enum outcome {
    OUTCOME_COMPILED,
    OUTCOME_FAILED,
    OUTCOME_CRASHED,    /* its process ended */
    OUTCOME_UNFINISHED, /* the collection ended */
    OUTCOME_COUNT
};

static inline uint8_t *part_put_head(uint8_t *at, enum part_tag tag, size_t length)
{
    return put_number(put_number(at, tag, 1), length, 4);
}

uint64_t part_input_size(const struct ringside_compilation_input *input);
uint8_t *part_input_put(uint8_t *at, const struct ringside_compilation_input *input);

uint64_t part_query_size(const char *name, const void *key, size_t key_size, const void *answer, size_t answer_size);
uint8_t *part_query_put(uint8_t *at, const char *name, const void *key, size_t key_size, const void *answer,
                        size_t answer_size);

/* A name and then bytes, as several parts are. */
uint64_t part_named_size(const char *name, const void *bytes, size_t size);
uint8_t *part_named_put(uint8_t *at, enum part_tag tag, const char *name, const void *bytes, size_t size);

uint64_t part_end_size(const char *reason);
uint8_t *part_end_put(uint8_t *at, enum outcome outcome, const char *reason);

/* With its PART_END. */
uint64_t part_result_size(const struct ringside_compilation_result *result);
uint8_t *part_result_put(uint8_t *at, const struct ringside_compilation_result *result);

#endif
