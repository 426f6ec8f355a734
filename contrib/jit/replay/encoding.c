#include "replay/encoding.h"

#include "support.h"

#include <stdlib.h>
#include <string.h>

/* Changes with the bytecode, so that an older collection is refused and not misread. */
#define ENCODING_VERSION 2

/* These have no padding, which would make equal compilations look different. */
struct input_head {
    uint16_t version;
    uint16_t tier;
    uint32_t function;
};

struct body_head {
    uint32_t count;
    uint32_t line;
    uint16_t argument_count;
    uint8_t slot_count;
    uint8_t has_self;
};

/* The immediate follows, less its high zero bytes, and then the operands. Every byte saved is saved again at replay. */
struct instruction_head {
    uint8_t opcode;
    uint8_t result;
    uint8_t sizes;   /* of the immediate, times 16, plus that of the operands */
    uint8_t line[3]; /* a program has under 2^24 */
};

#define INSTRUCTION_BYTES (sizeof(struct instruction_head) + 2 * sizeof(uint64_t)) /* at most */

static uint8_t bytes[sizeof(struct input_head) + sizeof(struct body_head) + MAX_INSTRUCTIONS * INSTRUCTION_BYTES];

static uint8_t *put(uint8_t *at, const void *item, size_t size)
{
    return (uint8_t *)memcpy(at, item, size) + size;
}

static const uint8_t *take(const uint8_t *at, void *item, size_t size)
{
    memcpy(item, at, size);
    return at + size;
}

static struct encoded put_body(uint8_t *at, const struct body *body)
{
    struct body_head head = {body->count, body->line, body->argument_count, body->slot_count, body->has_self};
    at = put(at, &head, sizeof head);
    for (const struct instruction *each = body->instructions, *end = each + head.count; each < end; each++) {
        unsigned width = (71 - (unsigned)__builtin_clzll(each->immediate | 1)) / 8;
        at[offsetof(struct instruction_head, opcode)] = (uint8_t)each->opcode;
        at[offsetof(struct instruction_head, result)] = each->result;
        at[offsetof(struct instruction_head, sizes)] = (uint8_t)(width << 4 | each->operand_count);
        /* Each is copied whole, which is quicker, and what follows overwrites the excess. */
        memcpy(at + offsetof(struct instruction_head, line), &each->line, sizeof each->line);
        at += sizeof(struct instruction_head);
        memcpy(at, &each->immediate, sizeof each->immediate);
        memcpy(at + width, each->operands, MAX_FIELDS);
        at += width + each->operand_count;
    }
    return (struct encoded){bytes, (size_t)(at - bytes)};
}

struct encoded encode_body(const struct body *body)
{
    return put_body(bytes, body);
}

struct encoded encode_input(const struct compiler_input *input)
{
    struct input_head head = {ENCODING_VERSION, (uint16_t)input->tier, input->function};
    return put_body(put(bytes, &head, sizeof head), &input->body);
}

/* Returns its size, or 0. */
static size_t take_instruction(const uint8_t *at, struct instruction *instruction)
{
    struct instruction_head head;
    at = take(at, &head, sizeof head);
    unsigned width = head.sizes >> 4, count = head.sizes & 15;
    if (head.opcode > OP_RETURN || width == 0 || width > sizeof(uint64_t) || count > MAX_FIELDS)
        return 0;
    uint64_t immediate, operands;
    memcpy(&immediate, at, sizeof immediate);
    instruction->opcode = head.opcode;
    instruction->line = head.line[0] | head.line[1] << 8 | (uint32_t)head.line[2] << 16;
    instruction->immediate = immediate & UINT64_MAX >> (64 - 8 * width);
    instruction->result = head.result;
    instruction->operand_count = (uint8_t)count;
    memcpy(&operands, at + width, sizeof operands);
    operands &= (UINT64_C(1) << 8 * count) - 1;
    memcpy(instruction->operands, &operands, MAX_FIELDS);
    return sizeof head + width + count;
}

bool decode_body(struct encoded encoded, struct body *body)
{
    struct body_head head;
    *body = (struct body){0};
    if (encoded.size < sizeof head)
        return false;
    const uint8_t *at = take(encoded.bytes, &head, sizeof head), *end = at - sizeof head + encoded.size;
    if (head.count == 0 || head.count > MAX_INSTRUCTIONS || head.slot_count > MAX_SLOTS)
        return false;
    *body = (struct body){allocate(head.count, sizeof *body->instructions),
                          head.count,
                          head.line,
                          (uint8_t)head.argument_count,
                          head.slot_count,
                          head.has_self};
    for (struct instruction *each = body->instructions; each < body->instructions + head.count; each++) {
        /* Near the end it reads from a copy, so that it may always read too much. */
        uint8_t padded[INSTRUCTION_BYTES];
        size_t left = (size_t)(end - at);
        size_t size =
            take_instruction(left >= sizeof padded ? at : memcpy(memset(padded, 0, sizeof padded), at, left), each);
        if (size == 0 || size > left)
            return false;
        at += size;
    }
    return at == end;
}

bool decode_input(struct encoded encoded, struct compiler_input *input)
{
    struct input_head head;
    if (encoded.size < sizeof head)
        return false;
    struct encoded body = {take(encoded.bytes, &head, sizeof head), encoded.size - sizeof head};
    input->tier = head.tier;
    input->function = head.function;
    return head.version == ENCODING_VERSION && head.tier < TIER_COUNT && decode_body(body, &input->body);
}

const struct ringside_compilation_result *encode_output(const struct compiler_output *output)
{
    static struct ringside_relocation *relocations;
    static size_t capacity;
    if (output->relocation_count > capacity) {
        free(relocations);
        capacity = 2 * output->relocation_count;
        relocations = allocate(capacity, sizeof *relocations);
    }
    for (size_t index = 0; index < output->relocation_count; index++) {
        const struct relocation *relocation = &output->relocations[index];
        uint16_t width = relocation->kind < RELOCATION_CALL_SITE ? 4 : 8;
        relocations[index] =
            (struct ringside_relocation){relocation->offset, width, (uint16_t)relocation->kind, relocation->target};
    }

    static struct ringside_compilation_output lines;
    static struct ringside_compilation_result result;
    lines = (struct ringside_compilation_output){"lines", output->lines, output->line_count * sizeof *output->lines};
    result = (struct ringside_compilation_result){
        .size = sizeof result,
        .code = output->bytes,
        .code_size = output->size,
        .relocations = relocations,
        .relocation_count = output->relocation_count,
        .pgo_schema = output->schema,
        .pgo_entry_count = output->schema_count,
        .outputs = &lines,
        .output_count = 1,
    };
    return &result;
}
