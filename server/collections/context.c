#include "server/collections/context.h"

#include <nettle/sha2.h>

#include "proto/pgo/schema.h"

const char *const outcome_names[OUTCOME_COUNT] = {
    [OUTCOME_COMPILED] = "compiled",
    [OUTCOME_FAILED] = "failed",
    [OUTCOME_CRASHED] = "crashed",
    [OUTCOME_UNFINISHED] = "unfinished",
};

static const char malformed[] = "one of its parts is malformed";

static const char *read_text(struct byte_reader *reader)
{
    return read_string(reader, SIZE_MAX);
}

static struct slice read_slice(struct byte_reader *reader, size_t size)
{
    const uint8_t *bytes = read_bytes(reader, size);
    return (struct slice){bytes, bytes ? size : 0};
}

static struct slice read_rest(struct byte_reader *reader)
{
    return read_slice(reader, reader->left);
}

/* Returns the tag. A part that is cut short has a `body` that has failed. */
static unsigned read_part(struct byte_reader *parts, struct byte_reader *body)
{
    unsigned tag = (unsigned)read_number(parts, 1);
    struct slice bytes = read_slice(parts, read_number(parts, 4));
    *body = (struct byte_reader){bytes.bytes, bytes.size, .failed = !bytes.bytes};
    return tag;
}

static void read_result_part(struct result *result, unsigned tag, struct byte_reader *body)
{
    if (tag == PART_CODE) {
        result->has_code = true;
        result->code = read_rest(body);
    } else if (tag == PART_RELOCATIONS) {
        result->relocations = read_rest(body);
        body->failed |= result->relocations.size % sizeof(struct ringside_relocation) != 0;
    } else if (tag == PART_PGO_SCHEMA) {
        result->pgo_schema = read_rest(body);
        body->failed |= result->pgo_schema.size % PART_PGO_ENTRY_BYTES != 0;
    } else if (tag == PART_OUTPUT) {
        const char *name = read_text(body);
        struct slice bytes = read_rest(body);
        ARRAY_APPEND(&result->outputs, ((struct ringside_compilation_output){name, bytes.bytes, bytes.size}));
    } else if (tag == PART_END) {
        uint64_t outcome = read_number(body, 1);
        result->outcome = outcome < OUTCOME_COUNT ? (enum outcome)outcome : OUTCOME_FAILED;
        result->reason = read_text(body);
    }
}

const char *result_parse(struct result *result, struct slice parts)
{
    result->outputs.count = 0;
    *result = (struct result){.outputs = result->outputs, .parts = parts};
    struct byte_reader reader = byte_reader_of(parts.bytes, parts.size), body;
    while (reader.left > 0 && !result->reason) {
        unsigned tag = read_part(&reader, &body);
        read_result_part(result, tag, &body);
        if (body.failed || tag < PART_CODE)
            return malformed;
    }
    return result->reason && reader.left == 0 ? NULL : "it does not close with its outcome";
}

static void read_input_part(struct context *context, unsigned tag, struct byte_reader *body)
{
    if (tag == PART_INPUT) {
        context->input = read_rest(body);
    } else if (tag == PART_OPTION) {
        const char *name = read_text(body), *value = read_text(body);
        ARRAY_APPEND(&context->options, ((struct ringside_compiler_option){name, value}));
    } else if (tag == PART_QUERY) {
        struct query query = {.name = read_text(body)};
        query.key = read_slice(body, read_number(body, 4));
        query.answer = read_rest(body);
        ARRAY_APPEND(&context->queries, query);
    } else if (tag == PART_FILE || tag == PART_ABSENT_FILE) {
        struct side_file file = {.path = read_text(body)};
        file.digest = tag == PART_FILE ? read_bytes(body, DIGEST_BYTES) : NULL;
        file.size = tag == PART_FILE ? read_number(body, 8) : 0;
        ARRAY_APPEND(&context->files, file);
    } else if (tag == PART_BEGIN) {
        body->failed = true;
    }
}

const char *context_parse(struct context *context, struct slice parts)
{
    context->options.count = context->queries.count = context->files.count = 0;
    context->input = (struct slice){parts.bytes, 0};
    context->parts = parts;
    struct byte_reader reader = byte_reader_of(parts.bytes, parts.size), body;
    if (read_part(&reader, &body) != PART_BEGIN)
        return "it does not open with its name";
    context->compiler = read_text(&body);
    context->target = read_text(&body);
    context->name = read_text(&body);
    while (!body.failed && reader.left > 0 && (*reader.at < PART_CODE || *reader.at > PART_END)) {
        unsigned tag = read_part(&reader, &body);
        read_input_part(context, tag, &body);
    }
    return body.failed ? malformed : result_parse(&context->result, read_rest(&reader));
}

void result_free(struct result *result)
{
    free(result->outputs.items);
}

void context_free(struct context *context)
{
    free(context->options.items);
    free(context->queries.items);
    free(context->files.items);
    result_free(&context->result);
}

struct digest context_identity(const struct context *context)
{
    struct byte_reader reader = byte_reader_of(context->parts.bytes, context->parts.size - context->result.parts.size);
    struct byte_reader begin;
    read_part(&reader, &begin);

    struct sha256_ctx hash;
    struct digest digest;
    sha256_init(&hash);
    sha256_update(&hash, 1, &(uint8_t){(uint8_t)context->result.outcome});
    sha256_update(&hash, (size_t)(context->name - context->compiler), (const uint8_t *)context->compiler);
    sha256_update(&hash, reader.left, reader.at);
    sha256_digest(&hash, DIGEST_BYTES, digest.bytes);
    return digest;
}

size_t result_relocation_count(const struct result *result)
{
    return result->relocations.size / sizeof(struct ringside_relocation);
}

struct ringside_relocation result_relocation(const struct result *result, size_t index)
{
    struct ringside_relocation relocation;
    memcpy(&relocation, result->relocations.bytes + index * sizeof relocation, sizeof relocation);
    return relocation;
}

size_t result_pgo_entry_count(const struct result *result)
{
    return result->pgo_schema.size / PART_PGO_ENTRY_BYTES;
}

ssize_t result_lay_out(const struct result *result, struct ringside_pgo_entry **entries)
{
    size_t count = result_pgo_entry_count(result);
    *entries = allocate_zeroed((count + 1) * sizeof **entries);
    for (size_t i = 0; i < count; i++)
        memcpy(&(*entries)[i], result->pgo_schema.bytes + i * PART_PGO_ENTRY_BYTES, PART_PGO_ENTRY_BYTES);
    return pgo_schema_lay_out(*entries, count);
}

struct digest digest_of(struct slice contents)
{
    struct sha256_ctx hash;
    struct digest digest;
    sha256_init(&hash);
    if (contents.size > 0)
        sha256_update(&hash, contents.size, contents.bytes);
    sha256_digest(&hash, DIGEST_BYTES, digest.bytes);
    return digest;
}
