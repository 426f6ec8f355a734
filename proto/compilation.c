#include "proto/compilation.h"

#define TOO_LARGE ((uint64_t)RINGSIDE_MAX_COMPILATION + 1)

_Static_assert(sizeof(struct ringside_relocation) == 16, "relocations are stored as they lie in memory");
_Static_assert(offsetof(struct ringside_pgo_entry, offset) == PART_PGO_ENTRY_BYTES, "entries are, but for the offset");

static uint64_t sum(uint64_t a, uint64_t b)
{
    return a == PART_INVALID || b == PART_INVALID ? PART_INVALID : a + b;
}

static uint64_t array_size(const void *items, size_t count, size_t item_size)
{
    return count > 0 && !items ? PART_INVALID : MIN(count, TOO_LARGE) * item_size;
}

static uint64_t text_size(const char *text)
{
    return text ? strlen(text) + 1 : PART_INVALID;
}

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

/* memcpy may not be given NULL, even for no bytes. */
static uint8_t *put_optional(uint8_t *at, const void *bytes, size_t size)
{
    return size > 0 ? put_bytes(at, bytes, size) : at;
}

static uint8_t *close_part(uint8_t *head, enum part_tag tag, uint8_t *end)
{
    part_put_head(head, tag, (size_t)(end - head) - PART_HEAD_BYTES);
    return end;
}

static uint8_t *put_text(uint8_t *at, const char *text)
{
    return (uint8_t *)stpcpy((char *)at, text) + 1;
}

static uint8_t *put_plain(uint8_t *at, enum part_tag tag, const void *bytes, size_t size)
{
    return put_optional(part_put_head(at, tag, size), bytes, size);
}

uint64_t part_named_size(const char *name, const void *bytes, size_t size)
{
    return sum(PART_HEAD_BYTES, sum(text_size(name), array_size(bytes, size, 1)));
}

uint8_t *part_named_put(uint8_t *at, enum part_tag tag, const char *name, const void *bytes, size_t size)
{
    return close_part(at, tag, put_optional(put_text(at + PART_HEAD_BYTES, name), bytes, size));
}

uint64_t part_input_size(const struct ringside_compilation_input *input)
{
    if (!input->compiler || !input->compiler[0] || (input->option_count > 0 && !input->options))
        return PART_INVALID;
    uint64_t size = text_size(input->compiler) + text_size(or_empty(input->target)) + text_size(or_empty(input->name));
    size = sum(size + 2 * PART_HEAD_BYTES, array_size(input->bytes, input->byte_count, 1));
    for (size_t i = 0; i < input->option_count && size < TOO_LARGE; i++) {
        const struct ringside_compiler_option *option = &input->options[i];
        size = sum(size + PART_HEAD_BYTES, sum(text_size(option->name), text_size(option->value)));
    }
    return size;
}

uint8_t *part_input_put(uint8_t *at, const struct ringside_compilation_input *input)
{
    uint8_t *end = put_text(at + PART_HEAD_BYTES, input->compiler);
    at = close_part(at, PART_BEGIN, put_text(put_text(end, or_empty(input->target)), or_empty(input->name)));
    at = put_plain(at, PART_INPUT, input->bytes, input->byte_count);
    for (size_t i = 0; i < input->option_count; i++) {
        const struct ringside_compiler_option *option = &input->options[i];
        at = close_part(at, PART_OPTION, put_text(put_text(at + PART_HEAD_BYTES, option->name), option->value));
    }
    return at;
}

uint64_t part_query_size(const char *name, const void *key, size_t key_size, const void *answer, size_t answer_size)
{
    return sum(part_named_size(name, key, key_size), sum(4, array_size(answer, answer_size, 1)));
}

uint8_t *part_query_put(uint8_t *at, const char *name, const void *key, size_t key_size, const void *answer,
                        size_t answer_size)
{
    uint8_t *end = put_number(put_text(at + PART_HEAD_BYTES, name), key_size, 4);
    return close_part(at, PART_QUERY, put_optional(put_optional(end, key, key_size), answer, answer_size));
}

uint64_t part_end_size(const char *reason)
{
    return PART_HEAD_BYTES + 1 + text_size(reason);
}

uint8_t *part_end_put(uint8_t *at, enum outcome outcome, const char *reason)
{
    return close_part(at, PART_END, put_text(put_number(at + PART_HEAD_BYTES, outcome, 1), reason));
}

uint64_t part_result_size(const struct ringside_compilation_result *result)
{
    if (result->failure)
        return part_end_size(result->failure);
    if (result->output_count > 0 && !result->outputs)
        return PART_INVALID;
    uint64_t size = sum(3 * PART_HEAD_BYTES + part_end_size(""), array_size(result->code, result->code_size, 1));
    size = sum(size, array_size(result->relocations, result->relocation_count, sizeof *result->relocations));
    size = sum(size, array_size(result->pgo_schema, result->pgo_entry_count, PART_PGO_ENTRY_BYTES));
    for (size_t i = 0; i < result->output_count && size < TOO_LARGE; i++) {
        const struct ringside_compilation_output *output = &result->outputs[i];
        size = sum(size, part_named_size(output->name, output->bytes, output->byte_count));
    }
    return size;
}

uint8_t *part_result_put(uint8_t *at, const struct ringside_compilation_result *result)
{
    if (result->failure)
        return part_end_put(at, OUTCOME_FAILED, result->failure);
    at = put_plain(at, PART_CODE, result->code, result->code_size);
    at = put_plain(at, PART_RELOCATIONS, result->relocations, result->relocation_count * sizeof *result->relocations);
    at = part_put_head(at, PART_PGO_SCHEMA, result->pgo_entry_count * PART_PGO_ENTRY_BYTES);
    for (size_t i = 0; i < result->pgo_entry_count; i++)
        at = put_bytes(at, &result->pgo_schema[i], PART_PGO_ENTRY_BYTES);
    for (size_t i = 0; i < result->output_count; i++) {
        const struct ringside_compilation_output *output = &result->outputs[i];
        at = part_named_put(at, PART_OUTPUT, output->name, output->bytes, output->byte_count);
    }
    return part_end_put(at, OUTCOME_COMPILED, "");
}
