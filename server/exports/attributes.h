/* A record's fields, and what else a format says of it, as one list of named values. Any thread. */
#ifndef SERVER_EXPORTS_ATTRIBUTES_H
#define SERVER_EXPORTS_ATTRIBUTES_H

#include "server/exports/exporter.h"
#include "server/exports/values.h"

#define MAX_OWN_ATTRIBUTES 16

/* It points into the record, and into itself. */
struct attributes {
    size_t count;
    struct attribute {
        const char *name;
        struct field_value value;
    } items[RINGSIDE_MAX_FIELDS + MAX_OWN_ATTRIBUTES];
    char activity[JSON_SCALAR_ROOM];
    char span[JSON_SCALAR_ROOM];
    char parent[JSON_SCALAR_ROOM];
    struct buffer stack;
};

static inline void attributes_clear(struct attributes *attributes)
{
    if (attributes->stack.bytes)
        buffer_free(&attributes->stack);
}

/* Start it before anything can leave its block. */
#define AUTO_ATTRIBUTES CLEANUP(attributes_clear) struct attributes

/* Starts the list with an event's fields, or its raw bytes and why; with a loss's count; empty for NULL. */
void attributes_init(struct attributes *attributes, const struct log_record *record);

/* Starts it with what a note says. */
void attributes_of_note(struct attributes *attributes, const struct export_note *note);

/* The record's stack as text, if it has one. It waits for the names. */
void attributes_add_stack(struct attributes *attributes, const char *name, const struct log_record *record);

/* The activity, span and parent, as far as the record has them. */
void attributes_add_context(struct attributes *attributes, const struct log_record *record);

void attributes_add_number(struct attributes *attributes, const char *name, uint64_t number);
void attributes_add_text(struct attributes *attributes, const char *name, const char *text);
void attributes_add_flag(struct attributes *attributes, const char *name);

/* As one JSON object. */
void attributes_write_json(struct buffer *out, const struct attributes *attributes);

#endif
