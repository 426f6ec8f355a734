/* Prints what a listener is given as a line of JSON, in the shape of the server's records. C or C++. */
#ifndef TESTS_PROGRAMS_RECORD_JSON_H
#define TESTS_PROGRAMS_RECORD_JSON_H

#include <inttypes.h>
#include <ringside.h>
#include <stdio.h>

static inline void print_hex(FILE *file, const void *bytes, size_t length)
{
    fputc('"', file);
    for (size_t i = 0; i < length; i++)
        fprintf(file, "%02x", ((const uint8_t *)bytes)[i]);
    fputc('"', file);
}

/* Each value goes with its type and in full, for tests/support/listened.js to bring into the server's form. */
static inline void print_value(FILE *file, const struct ringside_value *value)
{
    fprintf(file, "\"%s\":[%d,", value->name, (int)value->type);
    if (value->as_text)
        print_hex(file, value->as_text, value->length + 1);
    else if (value->as_bytes)
        print_hex(file, value->as_bytes, value->length);
    else if (value->type >= RINGSIDE_TYPE_STR)
        fputs("null", file);
    else if (value->type == RINGSIDE_TYPE_F32 || value->type == RINGSIDE_TYPE_F64)
        fprintf(file, "\"%.17g\"", value->as_double);
    else if (value->type >= RINGSIDE_TYPE_I8 && value->type <= RINGSIDE_TYPE_I64)
        fprintf(file, "\"%" PRId64 "\"", value->as_signed);
    else
        fprintf(file, "\"%" PRIu64 "\"", value->as_unsigned);
    fputc(']', file);
}

/* A listener's callback. Its context is a FILE. */
static inline void print_record(const struct ringside_record *record, void *context)
{
    FILE *file = (FILE *)context;
    flockfile(file);
    fprintf(file, "{\"provider\":\"%s\",\"event\":\"%s\",\"level\":%d,\"role\":%d,\"tid\":%" PRIu32, record->provider,
            record->event, (int)record->level, (int)record->role, record->tid);
    fprintf(file, ",\"time\":\"%" PRId64 "\",\"phase\":%d,\"duration\":%" PRId64, record->time_ns, (int)record->phase,
            record->duration_ns);
    fprintf(file, ",\"span\":\"%016" PRIx64 "\",\"parent\":\"%016" PRIx64 "\",\"activity\":", record->activity.span,
            record->parent);
    print_hex(file, record->activity.id, sizeof record->activity.id);
    if (record->error) {
        fprintf(file, ",\"error\":\"%s\",\"raw\":", record->error);
        print_hex(file, record->payload, record->payload_size);
    }
    fputs(",\"fields\":{", file);
    for (size_t i = 0; i < record->field_count; i++) {
        fputs(i > 0 ? "," : "", file);
        print_value(file, ringside_record_field(record, record->fields[i].name));
    }
    fputs("}}\n", file);
    fflush(file);
    funlockfile(file);
}

#endif
