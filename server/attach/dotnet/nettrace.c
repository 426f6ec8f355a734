#include "server/attach/dotnet/nettrace.h"

#include "server/base/allocate.h"

#define PREAMBLE "Nettrace\x14\0\0\0!FastSerialization.1"
#define PREAMBLE_BYTES (sizeof PREAMBLE - 1)
#define TRACE_BYTES 48
#define MAX_OBJECT_NAME 64

enum tag {
    TAG_NULL = 1,
    TAG_BEGIN = 5,
    TAG_END = 6,
};

/* Which parts a record's header has. The others are as in the record before. */
enum header_part {
    HAS_TYPE = 1 << 0,
    HAS_WRITER = 1 << 1,
    HAS_THREAD = 1 << 2,
    HAS_STACK = 1 << 3,
    HAS_ACTIVITY = 1 << 4,
    HAS_RELATED_ACTIVITY = 1 << 5,
    HAS_SIZE = 1 << 7,
};

struct header {
    uint32_t type;
    uint32_t sequence;
    uint32_t size;
    uint64_t writer;
    uint64_t thread;
    uint64_t ticks;
};

struct thread {
    struct span key;
    uint32_t sequence;
};

size_t nettrace_put_character(char text[4], uint32_t character)
{
    static const uint8_t leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    if (character >> 11 == 0xd800 >> 11)
        character = 0xfffd;
    size_t length = character < 0x80 ? 1 : character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
    for (size_t i = length - 1; i > 0; i--, character >>= 6)
        text[i] = (char)(0x80 | (character & 0x3f));
    text[0] = (char)(leads[length] | character);
    return length;
}

size_t nettrace_read_text(struct byte_reader *reader, char *text, size_t capacity)
{
    size_t length = 0;
    for (uint32_t character; (character = (uint32_t)read_number(reader, 2)) != 0;) {
        if (character >> 10 == 0xd800 >> 10 && reader->left >= 2 && reader->at[1] >> 2 == 0xdc >> 2)
            character = 0x10000 + ((character & 0x3ff) << 10 | ((uint32_t)read_number(reader, 2) & 0x3ff));
        char bytes[4];
        size_t size = nettrace_put_character(bytes, character);
        if (length + size >= capacity)
            capacity = 0;
        for (size_t i = 0; i < size && capacity > 0; i++)
            text[length++] = bytes[i];
    }
    text[length] = '\0';
    return length;
}

static void insert(struct span_tree *tree, struct span *key)
{
    while (!span_tree_reserve(tree))
        allocate_draw_on_reserve();
    span_tree_insert(tree, key);
}

static int64_t nanoseconds(const struct nettrace *parser, uint64_t ticks)
{
    uint64_t time = parser->frequency == SECOND ? ticks : (uint64_t)((__uint128_t)ticks * SECOND / parser->frequency);
    return (int64_t)MIN(time, (uint64_t)INT64_MAX / 4);
}

/* Each thread numbers the events that it tries to write, so a step of more than `step` is a loss. */
static const char *note_sequence(struct nettrace *parser, uint32_t tid, uint32_t sequence, uint32_t step)
{
    struct thread *thread = span_tree_starting_at(&parser->threads, tid);
    if (!thread) {
        if (parser->threads.count >= NETTRACE_MAX_THREADS)
            return "it has too many threads";
        thread = allocate_zeroed(sizeof *thread);
        thread->key.start = tid;
        insert(&parser->threads, &thread->key);
    }
    uint32_t missing = sequence - thread->sequence - step;
    bool went_back = missing > INT32_MAX;
    /* A sequence point gives only a lower bound. An event's number goes back when a new thread has an old id. */
    if (went_back && step == 0)
        return NULL;
    if (went_back)
        missing = sequence - 1 > INT32_MAX ? 0 : sequence - 1;
    thread->sequence = sequence;
    if (missing > 0)
        parser->listener.loss(parser->listener.context, tid, missing);
    return NULL;
}

static const char *read_sequence_point(struct nettrace *parser, struct byte_reader block)
{
    read_number(&block, 8);
    const char *fault = NULL;
    for (uint64_t count = read_number(&block, 4); count > 0 && !fault && !block.failed; count--) {
        uint32_t tid = (uint32_t)read_number(&block, 8), sequence = (uint32_t)read_number(&block, 4);
        fault = block.failed ? NULL : note_sequence(parser, tid, sequence, 0);
    }
    return block.failed ? "a sequence point is cut short" : fault;
}

static const char *read_type(struct nettrace *parser, const struct header *header, struct byte_reader payload)
{
    (void)header;
    struct nettrace_type type = {.key.start = read_number(&payload, 4)};
    nettrace_read_text(&payload, type.provider, sizeof type.provider);
    type.id = (uint32_t)read_number(&payload, 4);
    nettrace_read_text(&payload, type.name, sizeof type.name);
    type.keywords = read_number(&payload, 8);
    type.version = (uint32_t)read_number(&payload, 4);
    type.level = (uint32_t)read_number(&payload, 4);
    type.description_bytes = payload.left;
    parser->type_bytes += payload.left;
    if (payload.failed || span_tree_starting_at(&parser->types, type.key.start))
        return "the description of an event cannot be read";
    if (parser->types.count >= NETTRACE_MAX_TYPES || parser->type_bytes > NETTRACE_MAX_TYPE_BYTES)
        return "it has too many kinds of event";
    struct nettrace_type *kept = allocate(sizeof type + payload.left);
    *kept = type;
    memcpy(kept->description, payload.at, payload.left);
    insert(&parser->types, &kept->key);
    return NULL;
}

static const char *read_event(struct nettrace *parser, const struct header *header, struct byte_reader payload)
{
    struct nettrace_event event = {span_tree_starting_at(&parser->types, header->type), (uint32_t)header->thread,
                                   nanoseconds(parser, header->ticks), payload};
    if (!event.type)
        return "an event was never described";
    const char *fault = note_sequence(parser, (uint32_t)header->writer, header->sequence, 1);
    if (!fault)
        parser->listener.event(parser->listener.context, &event);
    return fault;
}

static void read_header(struct byte_reader *block, struct header *header)
{
    uint64_t parts = read_number(block, 1);
    if (parts & HAS_TYPE)
        header->type = (uint32_t)read_varint(block);
    if (parts & HAS_WRITER) {
        header->sequence += (uint32_t)read_varint(block);
        header->writer = read_varint(block);
        read_varint(block); /* the processor */
    }
    header->sequence += header->type != 0;
    if (parts & HAS_THREAD)
        header->thread = read_varint(block);
    if (parts & HAS_STACK)
        read_varint(block);
    header->ticks += read_varint(block);
    read_bytes(block, (parts & HAS_ACTIVITY ? 16 : 0) + (parts & HAS_RELATED_ACTIVITY ? 16 : 0));
    if (parts & HAS_SIZE)
        header->size = (uint32_t)read_varint(block);
}

static const char *read_records(struct nettrace *parser, struct byte_reader block,
                                const char *(*read)(struct nettrace *, const struct header *, struct byte_reader))
{
    size_t head_bytes = read_number(&block, 2);
    bool compressed = read_number(&block, 2) & 1;
    if (head_bytes < 4 || !read_bytes(&block, head_bytes - 4))
        return "a block is cut short";
    if (!compressed)
        return "a block's headers are not compressed, as the runtime's always are";
    const char *fault = NULL;
    for (struct header header = {0}; block.left > 0 && !fault;) {
        read_header(&block, &header);
        const void *payload = read_bytes(&block, header.size);
        fault = payload ? read(parser, &header, byte_reader_of(payload, header.size)) : "a record is cut short";
    }
    return fault;
}

static const char *read_trace(struct nettrace *parser, struct byte_reader trace)
{
    int parts[8]; /* year, month, day of the week, day, hour, minute, second, millisecond */
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        parts[i] = (int)read_number(&trace, 2);
    struct tm day = {.tm_year = parts[0] - 1900,
                     .tm_mon = parts[1] - 1,
                     .tm_mday = parts[3],
                     .tm_hour = parts[4],
                     .tm_min = parts[5],
                     .tm_sec = parts[6]};
    int64_t seconds = timegm(&day);
    uint64_t ticks = read_number(&trace, 8);
    parser->frequency = read_number(&trace, 8);
    if (parser->frequency == 0 || seconds < 0 || seconds > UINT32_MAX)
        return "its clock makes no sense";
    parser->sync_time = nanoseconds(parser, ticks);
    parser->sync_wall = seconds * SECOND + parts[7] * MILLISECOND;
    return read_number(&trace, 4) == 8 ? NULL : "the process is not a 64-bit one";
}

static bool is_named(struct byte_reader name, const char *text)
{
    return name.left == strlen(text) && memcmp(name.at, text, name.left) == 0;
}

/* Returns a fault. If there is none and `input` has failed, the rest of the object has yet to come. */
static const char *read_object(struct nettrace *parser, struct byte_reader *input)
{
    const uint8_t *first = input->at;
    uint64_t tag = read_number(input, 1);
    parser->ended = tag == TAG_NULL;
    if (parser->ended)
        return NULL;
    bool framed = tag == TAG_BEGIN && read_number(input, 2) == (TAG_NULL << 8 | TAG_BEGIN);
    uint64_t needed_version = read_number(input, 8) >> 32, name_length = read_number(input, 4);
    if (input->failed)
        return NULL;
    if (!framed || name_length > MAX_OBJECT_NAME)
        return "an object does not begin as it should";
    struct byte_reader name = byte_reader_of(read_bytes(input, name_length), name_length);
    framed = read_number(input, 1) == TAG_END;
    if (input->failed)
        return NULL;

    bool is_trace = is_named(name, "Trace");
    size_t size = is_trace ? TRACE_BYTES : read_number(input, 4);
    if (size > NETTRACE_MAX_BLOCK_BYTES)
        return "a block is too large";
    if (!is_trace)
        read_bytes(input, -(parser->position + (uint64_t)(input->at - first)) % 4);
    struct byte_reader body = byte_reader_of(read_bytes(input, size), size);
    framed &= read_number(input, 1) == TAG_END;
    if (input->failed)
        return NULL;
    if (!framed || is_trace != (parser->frequency == 0))
        return "an object is out of place";
    if (needed_version > (is_trace ? 5 : 2))
        return "its format is newer than this server";
    return is_trace                          ? read_trace(parser, body)
           : is_named(name, "EventBlock")    ? read_records(parser, body, read_event)
           : is_named(name, "MetadataBlock") ? read_records(parser, body, read_type)
           : is_named(name, "SPBlock")       ? read_sequence_point(parser, body)
                                             : NULL;
}

static const char *read_preamble(struct byte_reader *input)
{
    const void *preamble = read_bytes(input, PREAMBLE_BYTES);
    return preamble && memcmp(preamble, PREAMBLE, PREAMBLE_BYTES) != 0 ? "it is not in the nettrace format" : NULL;
}

bool nettrace_feed(struct nettrace *parser, const void *bytes, size_t size)
{
    if (parser->fault || parser->ended)
        return !parser->fault;
    struct buffer *pending = &parser->pending;
    buffer_append(pending, bytes, size);
    size_t done = 0;
    while (done < pending->length && !parser->fault && !parser->ended) {
        struct byte_reader input = byte_reader_of(pending->bytes + done, pending->length - done);
        parser->fault = parser->position == 0 ? read_preamble(&input) : read_object(parser, &input);
        if (input.failed)
            break;
        size_t taken = pending->length - done - input.left;
        parser->position += taken;
        done += taken;
    }
    pending->length -= done;
    if (done > 0)
        memmove(pending->bytes, pending->bytes + done, pending->length);
    return !parser->fault;
}

static void free_type(void *type)
{
    free(((struct nettrace_type *)type)->notes);
    free(type);
}

void nettrace_clear(struct nettrace *parser)
{
    buffer_free(&parser->pending);
    span_tree_clear(&parser->types, free_type);
    span_tree_clear(&parser->threads, free);
}
