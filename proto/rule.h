/*
 * Which events a session takes. The agent and the server both decide with this code, so they cannot disagree.
 *
 *   u64 keywords | u16 wait in ms | u8 level, and 0x80 for stacks | provider pattern NUL
 */
#ifndef PROTO_RULE_H
#define PROTO_RULE_H

#include "proto/schema.h"

#define RULE_MAX_WAIT_MS 1000

struct rule {
    const char *provider; /* `*` stands for any text, and `?` for one byte */
    unsigned level;       /* 0: all */
    uint64_t keywords;    /* 0: all */
    unsigned wait_ms;     /* how long a writer may wait for room */
    bool stacks;          /* its events are to carry their writers' stacks */
};

bool glob_matches(const char *pattern, const char *text);
bool rule_takes(const struct rule *rule, const char *provider, enum ringside_level level, uint64_t keywords);

size_t rule_size(const struct rule *rule);
uint8_t *rule_write(const struct rule *rule, uint8_t *at);

/* False at the end of the bytes. */
bool rule_read(struct byte_reader *reader, struct rule *rule);

#endif
