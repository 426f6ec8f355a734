/* From a .NET event's description and payload, both untrusted, to Ringside's fields and payload. It keeps no state. */
#ifndef SERVER_ATTACH_DOTNET_LAYOUT_H
#define SERVER_ATTACH_DOTNET_LAYOUT_H

#include "proto/schema.h"
#include "server/attach/dotnet/nettrace.h"

#define RUNTIME_PROVIDER "Microsoft-Windows-DotNETRuntime"

/* System.TypeCode, with nettrace's GUID, and a pointer for the runtime's own events. */
enum dotnet_type {
    DOTNET_OBJECT = 1,
    DOTNET_BOOLEAN = 3,
    DOTNET_CHAR,
    DOTNET_I8,
    DOTNET_U8,
    DOTNET_I16,
    DOTNET_U16,
    DOTNET_I32,
    DOTNET_U32,
    DOTNET_I64,
    DOTNET_U64,
    DOTNET_F32,
    DOTNET_F64,
    DOTNET_DECIMAL,
    DOTNET_DATE_TIME,
    DOTNET_GUID,
    DOTNET_STRING,
    DOTNET_POINTER,
};

struct dotnet_layout {
    size_t count;
    bool may_have_more; /* a newer runtime adds fields at the end of its own events */
    uint8_t types[RINGSIDE_MAX_FIELDS];
};

/* It points into itself and into the nettrace type. */
struct dotnet_schema {
    struct schema schema;
    struct dotnet_layout layout;
    struct ringside_field fields[RINGSIDE_MAX_FIELDS];
    char names[RINGSIDE_MAX_FIELDS + 1][RINGSIDE_MAX_NAME + 1];
};

/* False if the fields are unknown, or more than a schema can hold. The rest is filled in all the same. */
bool dotnet_schema_read(struct dotnet_schema *result, const struct nettrace_type *type);

/* Replaces the fields with one, `payload`, for the bytes as they came. */
void dotnet_schema_make_raw(struct dotnet_schema *result);

/* Replaces what `converted` held. False if the payload does not fit the layout. */
bool dotnet_payload_convert(const struct dotnet_layout *layout, struct byte_reader payload, struct buffer *converted);

#endif
