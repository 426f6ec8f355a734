/*
 * The body of a block of records. Records of one type and shape are a group, and each field of a group is a column.
 * An encoder or decoder is for any one thread at a time.
 */
#ifndef SERVER_RECORDINGS_FORMAT_RECORDS_H
#define SERVER_RECORDINGS_FORMAT_RECORDS_H

#include "server/processes/record.h"
#include "server/recordings/format/column.h"

/* What the format allows in one block. */
#define BLOCK_MAX_RECORDS 65536
#define BLOCK_MAX_GROUPS 4096
#define BLOCK_MAX_CELLS (2 * MIB) /* the numbers in its groups' columns */

/* A group whose payloads do not fit their schema keeps each whole, as one field of bytes. */
#define GROUP_RAW 1

/* The columns that a group may have besides its fields. The format numbers them from 1. */
enum context_column {
    CONTEXT_ACTIVITY_FIRST,
    CONTEXT_ACTIVITY_LAST,
    CONTEXT_SPAN,
    CONTEXT_PARENT,
    CONTEXT_DURATION,
    CONTEXT_PHASE,
    CONTEXT_STACK,
    CONTEXT_COLUMNS,
};

/* The size of each field of a group's payloads; 0 is a length, and then that many bytes. */
struct group_layout {
    size_t count;
    uint8_t sizes[RINGSIDE_MAX_FIELDS];
};

static inline struct group_layout group_layout_of(const struct event_type *type, bool raw)
{
    if (raw || type->number == BUILTIN_LOST)
        return (struct group_layout){1, {raw ? 0 : sizeof(uint64_t)}};
    struct group_layout layout = {.count = type->schema.field_count};
    for (size_t i = 0; i < layout.count; i++)
        layout.sizes[i] = (uint8_t)field_type_size(type->schema.fields[i].type);
    return layout;
}

/* ---- Encoding ---- */

struct records_encoder;

/* A block ends once its records would take `block_bytes` in memory, or sooner. */
struct records_encoder *records_encoder_create(size_t block_bytes);
void records_encoder_destroy(struct records_encoder *encoder);

/* Takes up to `*records` from the stretch's start, until it is full. Sets `*records`, and returns their bytes. */
size_t records_encoder_add(struct records_encoder *encoder, const struct log_stretch *stretch, uint64_t *records);

/* That many records come next, and are left out on purpose. */
void records_encoder_omit(struct records_encoder *encoder, uint64_t count);

bool records_encoder_is_full(const struct records_encoder *encoder);

/* How many `seq` values the block stands for so far. */
uint64_t records_encoder_span(const struct records_encoder *encoder);

/* Gives the numbers by which the file knows things. */
struct records_numbering {
    uint32_t (*number_type)(void *context, struct event_type *type);
    void (*note_stack)(void *context, struct origin *origin, uint32_t stack);
    void *context;
};

/* Appends the body, returns its label, and leaves the encoder empty. */
struct records_label records_encoder_take(struct records_encoder *encoder, uint64_t first_seq,
                                          const struct records_numbering *numbering, struct block_body *body);

/* ---- Decoding ---- */

/* The reverse. NULL for a number that the file does not define. */
struct records_meaning {
    struct event_type *(*type_of)(void *context, uint64_t number);
    void *context;
};

/* Records that follow one another in `seq`. */
struct record_run {
    uint64_t first_seq;
    uint64_t end_seq;
    size_t start; /* in `records` */
    size_t end;
};

/* All zeros is ready for use. */
struct records_decoder {
    struct buffer records; /* as a log holds them */
    ARRAY_OF(struct record_run) runs;
    struct buffer cells;
    struct buffer groups;
};

/* Returns NULL, or what is wrong with the block; then there are no runs. */
const char *records_decode(struct records_decoder *decoder, const struct buffer *body,
                           const struct records_label *label, const struct records_meaning *meaning);
void records_decoder_free(struct records_decoder *decoder);

#endif
