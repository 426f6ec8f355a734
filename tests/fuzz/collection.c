/* Any bytes as a collection, with its checksums put right, read as far as any command reads one. */
#include <zlib.h>

#include "server/collections/reader.h"
#include "server/replay/compare.h"
#include "tests/fuzz/support/fuzz.h"

#define MAX_READS 256

static volatile uint32_t sink;

static void touch(const void *bytes, size_t size)
{
    sink += hash_bytes(bytes, MIN(size, 4 * KIB)) + (size > 0 ? ((const uint8_t *)bytes)[size - 1] : 0);
}

static void touch_text(const char *text)
{
    touch(text, text ? strlen(text) : 0);
}

static void use(struct collection_reader *reader, const struct context *context)
{
    sink += context_identity(context).bytes[0];
    touch_text(context->name);
    touch_text(context->result.reason);
    touch_text(outcome_names[context->result.outcome]);
    touch(context->input.bytes, context->input.size);
    for (size_t i = 0; i < context->options.count; i++)
        touch_text(context->options.items[i].value);
    for (size_t i = 0; i < context->queries.count; i++)
        touch(context->queries.items[i].answer.bytes, context->queries.items[i].answer.size);
    for (size_t i = 0; i < context->files.count; i++) {
        struct slice contents = {0};
        /* A context that was given as whole has all its files. */
        fuzz_require(!context->files.items[i].digest ||
                     collection_read_file(reader, context->files.items[i].digest, &contents));
        touch(contents.bytes, contents.size);
    }
    AUTO_FREE struct ringside_pgo_entry *entries = NULL;
    result_lay_out(&context->result, &entries);
}

/* With the result before it, which is kept in `earlier`. A result is the same as itself, also when parsed anew. */
static void compare(const struct result *result, struct buffer *earlier)
{
    struct result other = {0};
    AUTO_BUFFER words = {0};
    if (earlier->length > 0) {
        fuzz_require(!result_parse(&other, slice_of(earlier)));
        results_compare(result, &other, &words);
    }
    earlier->length = words.length = 0;
    buffer_append(earlier, result->parts.bytes, result->parts.size);
    fuzz_require(!result_parse(&other, slice_of(earlier)));
    results_compare(result, &other, &words);
    fuzz_require(words.length == 0);
    result_free(&other);
}

static void put_part(struct buffer *parts, unsigned tag, const void *bytes, size_t size)
{
    fuzz_put_number(parts, tag, 1);
    fuzz_put_number(parts, size, 4);
    buffer_append(parts, bytes, size);
}

/* Two contexts with the parts that the sample lacks. */
static void add_rare_parts(void)
{
    struct collection_header header = collection_header_make();
    AUTO_BUFFER seed = {0};
    AUTO_BUFFER contexts = {0};
    for (uint32_t i = 0; i < 2; i++) {
        AUTO_BUFFER parts = {0};
        put_part(&parts, PART_BEGIN, "toy\0amd64\0f", sizeof "toy\0amd64\0f");
        put_part(&parts, PART_OPTION, "level\0two", sizeof "level\0two");
        put_part(&parts, PART_ABSENT_FILE, "a.h", sizeof "a.h");
        put_part(&parts, PART_CODE, (const uint32_t[]){1, i, 3, 4}, 16);
        put_part(&parts, PART_RELOCATIONS, (const uint32_t[]){4, 4, 7 + i, 0}, 16);
        put_part(&parts, PART_PGO_SCHEMA, (const uint32_t[]){RINGSIDE_PGO_BLOCK_COUNT_32, i, 1, 0}, 16);
        put_part(&parts, PART_OUTPUT, i ? "log\0one" : "log\0two", 7);
        put_part(&parts, PART_END, "\0", 2);
        fuzz_put_number(&contexts, parts.length, 4);
        buffer_append(&contexts, parts.bytes, parts.length);
    }
    buffer_append(&seed, &header, sizeof header);
    block_encode(&seed, (struct block_header){.kind = BLOCK_CONTEXTS, .count = 2, .first = 1}, slice_of(&contexts),
                 NULL);
    fuzz_add_seed(seed.bytes, seed.length);
}

/* The sample, and the same with no compression, so that changes reach the parts. That one lacks its index. */
void fuzz_prepare(void)
{
    AUTO_BUFFER sample = {0};
    fuzz_read_file("tests/samples/toy-aarch64-1.rsc", &sample);
    fuzz_add_seed(sample.bytes, sample.length);

    AUTO_FUZZ_FILE file = fuzz_file_create(sample.bytes, sample.length, 0);
    AUTO_BUFFER plain = {0};
    AUTO_BUFFER contents = {0};
    struct block_decoder decoder = {0};
    struct block_header header;
    uint64_t offset = sizeof(struct collection_header);
    buffer_append(&plain, sample.bytes, offset);
    for (; !block_read(&decoder, file.fd, offset, &header, &contents); offset += sizeof header + header.stored_size)
        if (header.kind < BLOCK_INDEX)
            block_encode(&plain, header, slice_of(&contents), NULL);
    fuzz_require(offset == sample.length);
    fuzz_add_seed(plain.bytes, plain.length);
    block_decoder_free(&decoder);
    add_rare_parts();
}

/* One block in sixteen is left as it is, and so most likely damaged. */
static void mend_checksums(uint8_t *bytes, size_t size)
{
    struct block_header header;
    for (size_t offset = 0; offset + sizeof header <= size; offset++) {
        uint8_t *at = memmem(bytes + offset, size - offset, BLOCK_MARKER, sizeof header.marker);
        if (!at || (offset = (size_t)(at - bytes)) + sizeof header > size)
            return;
        memcpy(&header, at, sizeof header);
        if (header.checksum % 16 == 0)
            continue;
        header.stored_size = MIN(header.stored_size, size - offset - sizeof header);
        header.stored_checksum = crc32_z(0, at + sizeof header, header.stored_size);
        header.checksum = crc32_z(0, (const void *)&header, offsetof(struct block_header, checksum));
        memcpy(at, &header, sizeof header);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    AUTO_BUFFER mended = {0};
    buffer_append(&mended, bytes, size);
    mend_checksums((uint8_t *)mended.bytes, size);
    AUTO_FUZZ_FILE file = fuzz_file_create(mended.bytes, size, 0);
    struct collection_reader reader;
    struct error error;
    AUTO_BUFFER earlier = {0};
    if (collection_open(&reader, file.path, &error)) {
        for (uint64_t number = 1, reads = 0; number <= reader.index.contexts && reads < MAX_READS; reads++) {
            struct lost_run lost;
            const struct context *context = collection_read_whole(&reader, number, &lost);
            if (context)
                use(&reader, context);
            else
                fuzz_require(lost.last >= number && lost.cause);
            if (context && context->result.has_code)
                compare(&context->result, &earlier);
            touch_text(collection_name_of(&reader, number));
            number = context ? number + 1 : lost.last + 1;
        }
        collection_close(&reader);
    }
    return 0;
}
