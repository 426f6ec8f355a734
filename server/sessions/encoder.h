/* A log's records as lines of JSON. All that is constant in a type's line is worked out once. For any thread. */
#ifndef SERVER_SESSIONS_ENCODER_H
#define SERVER_SESSIONS_ENCODER_H

#include "server/base/buffer.h"
#include "server/sessions/gate.h"
#include "server/sessions/log.h"

struct encoded {
    uint64_t records;
    size_t bytes; /* of the stretch */
};

/*
 * Appends records, numbered from `first_seq`, until it has done `max_records` or `text` has reached `enough` bytes. On
 * the loop's thread it also stops before a record whose stack is yet to be named.
 */
struct encoded encode_records(struct buffer *text, const struct log_stretch *stretch, uint64_t first_seq,
                              uint64_t max_records, size_t enough);

void encode_gap(struct buffer *text, uint64_t count);
void encode_warning(struct buffer *text, const char *detail);
void encode_end(struct buffer *text, const char *reason, uint64_t events, uint64_t lost,
                const struct left_out *left_out);

#endif
