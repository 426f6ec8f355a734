#include "server/cli/context_view.h"

#include <inttypes.h>

#include "server/json/values.h"
#include "server/json/writer.h"
#include "server/replay/listing.h"

#define SHOWN_BYTES 24

/* The first `most` bytes. */
static const char *hex_of(struct buffer *text, struct slice bytes, size_t most)
{
    text->length = 0;
    for (size_t i = 0; i < MIN(bytes.size, most); i++)
        buffer_printf(text, "%02x", bytes.bytes[i]);
    buffer_append_text(text, bytes.size > most ? "..." : "");
    return buffer_text(text);
}

void context_begin_json(struct buffer *json, const struct context *context)
{
    json_begin_object(json, NULL);
    json_unsigned(json, "context", context->number);
    json_string(json, "name", context->name);
    json_string(json, "compiler", context->compiler);
    json_string(json, "target", context->target);
    json_string(json, "outcome", outcome_names[context->result.outcome]);
    json_string(json, "reason", context->result.outcome == OUTCOME_COMPILED ? NULL : context->result.reason);
}

static void json_bytes(struct buffer *json, const char *key, struct slice bytes)
{
    AUTO_FREE char *text = allocate(2 * bytes.size + JSON_SCALAR_ROOM);
    *json_put_base64(text, bytes.bytes, bytes.size) = '\0';
    json_raw(json, key, text);
}

static void write_result(struct buffer *json, const struct result *result)
{
    json_bytes(json, "code", result->code);
    json_begin_array(json, "relocations");
    for (size_t i = 0; i < result_relocation_count(result); i++) {
        struct ringside_relocation relocation = result_relocation(result, i);
        json_begin_object(json, NULL);
        json_unsigned(json, "offset", relocation.offset);
        json_unsigned(json, "width", relocation.width);
        json_unsigned(json, "kind", relocation.kind);
        json_unsigned(json, "target", relocation.target);
        json_end_object(json);
    }
    json_end_array(json);

    AUTO_FREE struct ringside_pgo_entry *entries = NULL;
    ssize_t bytes = result_lay_out(result, &entries);
    bytes < 0 ? json_null(json, "pgo_bytes") : json_unsigned(json, "pgo_bytes", (uint64_t)bytes);
    json_begin_array(json, "pgo_schema");
    for (const struct ringside_pgo_entry *entry = entries; entry < entries + result_pgo_entry_count(result); entry++) {
        AUTO_FREE char *text = format_string("{\"kind\":%u,\"site\":%d,\"count\":%u,\"other\":%u,\"offset\":%zu}",
                                             entry->kind, entry->site, entry->count, entry->other, entry->offset);
        json_raw(json, NULL, text);
    }
    json_end_array(json);

    json_begin_array(json, "outputs");
    for (size_t i = 0; i < result->outputs.count; i++) {
        const struct ringside_compilation_output *output = &result->outputs.items[i];
        json_begin_object(json, NULL);
        json_string(json, "name", output->name);
        json_bytes(json, "bytes", (struct slice){output->bytes, output->byte_count});
        json_end_object(json);
    }
    json_end_array(json);
}

void context_print_json(struct walk *unused, const struct context *context)
{
    (void)unused;
    AUTO_BUFFER json = {0};
    AUTO_BUFFER hex = {0};
    context_begin_json(&json, context);
    json_bytes(&json, "input", context->input);
    json_begin_array(&json, "options");
    for (size_t i = 0; i < context->options.count; i++) {
        json_begin_object(&json, NULL);
        json_string(&json, "name", context->options.items[i].name);
        json_string(&json, "value", context->options.items[i].value);
        json_end_object(&json);
    }
    json_end_array(&json);
    json_begin_array(&json, "queries");
    for (size_t i = 0; i < context->queries.count; i++) {
        json_begin_object(&json, NULL);
        json_string(&json, "name", context->queries.items[i].name);
        json_bytes(&json, "key", context->queries.items[i].key);
        json_bytes(&json, "answer", context->queries.items[i].answer);
        json_end_object(&json);
    }
    json_end_array(&json);
    json_begin_array(&json, "files");
    for (size_t i = 0; i < context->files.count; i++) {
        const struct side_file *file = &context->files.items[i];
        json_begin_object(&json, NULL);
        json_string(&json, "path", file->path);
        json_string(&json, "sha256",
                    file->digest ? hex_of(&hex, (struct slice){file->digest->bytes, DIGEST_BYTES}, DIGEST_BYTES)
                                 : NULL);
        json_unsigned(&json, "size", file->size);
        json_end_object(&json);
    }
    json_end_array(&json);
    if (context->result.has_code)
        write_result(&json, &context->result);
    print_json(&json);
}

static void print_result(const char *target, const struct result *result)
{
    for (size_t i = 0; i < result->outputs.count; i++)
        print_line("output    %s, %zu bytes", result->outputs.items[i].name, result->outputs.items[i].byte_count);

    AUTO_FREE struct ringside_pgo_entry *entries = NULL;
    ssize_t bytes = result_lay_out(result, &entries);
    size_t count = result_pgo_entry_count(result);
    if (bytes < 0)
        printf("PGO       %zu entries, which cannot be laid out\n", count);
    else if (count > 0)
        printf("PGO       %zu entries in %zd bytes\n", count, bytes);
    for (const struct ringside_pgo_entry *entry = entries; entry < entries + count; entry++)
        printf("  %04zx  kind %u, site %d, count %u, other 0x%x\n", entry->offset, entry->kind, entry->site,
               entry->count, entry->other);

    AUTO_BUFFER listing = {0};
    listing_write(&listing, target, result);
    printf("code      %zu bytes, with %zu relocations as <KIND:TARGET>\n%s", result->code.size,
           result_relocation_count(result), buffer_text(&listing));
}

void context_print(struct walk *unused, const struct context *context)
{
    (void)unused;
    const struct result *result = &context->result;
    AUTO_BUFFER hex = {0};
    AUTO_BUFFER other_hex = {0};
    print_line("name      %s", context->name);
    print_line("compiler  %s, for %s", context->compiler, context->target);
    print_line("outcome   %s%s%s", outcome_names[result->outcome], result->reason[0] ? ": " : "", result->reason);
    print_line("input     %zu bytes: %s", context->input.size, hex_of(&hex, context->input, SHOWN_BYTES));
    for (size_t i = 0; i < context->options.count; i++)
        print_line("option    %s=%s", context->options.items[i].name, context->options.items[i].value);
    for (size_t i = 0; i < context->queries.count; i++) {
        const struct query *query = &context->queries.items[i];
        print_line("query     %s(%s) = %s", query->name, hex_of(&hex, query->key, SHOWN_BYTES),
                   hex_of(&other_hex, query->answer, SHOWN_BYTES));
    }
    for (size_t i = 0; i < context->files.count; i++) {
        const struct side_file *file = &context->files.items[i];
        if (file->digest)
            print_line("file      %s, %" PRIu64 " bytes", file->path, file->size);
        else
            print_line("no file   %s", file->path);
    }
    if (result->has_code)
        print_result(context->target, result);
}
