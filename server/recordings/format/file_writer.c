#include "server/recordings/format/file_writer.h"

#include <search.h>

#include "server/base/ids.h"
#include "server/recordings/format/message.h"
#include "server/stacks/piece.h"

/* For blocks that can be cut anywhere between two entries. */
#define ENOUGH_BODY_BYTES MIB

struct written_process {
    struct origin *origin;
    uint32_t number;
    struct stack_writer stacks;
    uint32_t threads_serial;
    size_t thread_count;
    struct thread_name *threads; /* as they were written */
};

void file_writer_open(struct file_writer *writer, size_t block_bytes)
{
    *writer = (struct file_writer){.encoder = records_encoder_create(block_bytes)};
    random_bytes(&writer->file_id, sizeof writer->file_id);
    preamble_write(&writer->out, writer->file_id);
}

static void free_process(void *node)
{
    struct written_process *process = node;
    stack_writer_close(&process->stacks);
    free(process->threads);
    free(process);
}

void file_writer_free(struct file_writer *writer)
{
    if (writer->encoder)
        records_encoder_destroy(writer->encoder);
    tdestroy(writer->process_tree, free_process);
    free(writer->processes.items);
    type_table_clear(&writer->type_numbers, free);
    definitions_free(&writer->defined);
    ZSTD_freeCCtx(writer->compressor);
    block_body_free(&writer->body);
    buffer_free(&writer->definitions);
    buffer_free(&writer->index);
    buffer_free(&writer->out);
    *writer = (struct file_writer){0};
}

/* ---- Blocks ---- */

static void put_body(struct file_writer *writer, struct block_head head, const struct block_body *body)
{
    size_t start = writer->out.length;
    head.file_id = writer->file_id;
    size_t head_bytes = block_write(&writer->out, &writer->compressor, &head, body);
    if (head.kind == BLOCK_INDEX || head.kind == BLOCK_END)
        return;
    buffer_append(&writer->index, &(uint64_t){writer->taken + start}, sizeof(uint64_t));
    buffer_append(&writer->index, writer->out.bytes + start, head_bytes);
}

static void put_block(struct file_writer *writer, struct block_head head, char *bytes, size_t size)
{
    put_body(writer, head, &(struct block_body){.bytes = {bytes, size, size}});
}

/* As many blocks as the messages from `start` on take. */
static void put_messages(struct file_writer *writer, struct block_head head, const struct buffer *messages,
                         size_t start)
{
    while (start < messages->length) {
        struct protobuf_reader reader = {(const uint8_t *)messages->bytes + start, messages->length - start};
        size_t size = 0;
        for (struct protobuf_field field; size < ENOUGH_BODY_BYTES && reader.left > 0;) {
            reader.left = protobuf_next(&reader, &field) ? reader.left : 0;
            size = messages->length - start - reader.left;
        }
        put_block(writer, head, messages->bytes + start, size);
        start += size;
    }
}

static void put_new_definitions(struct file_writer *writer)
{
    put_messages(writer, (struct block_head){.kind = BLOCK_DEFINITIONS}, &writer->definitions,
                 writer->definitions_written);
    writer->definitions_written = writer->definitions.length;
}

/* ---- Processes and types ---- */

static int by_origin(const void *a, const void *b)
{
    return COMPARE((uintptr_t)((const struct written_process *)a)->origin,
                   (uintptr_t)((const struct written_process *)b)->origin);
}

static struct written_process *process_of(struct file_writer *writer, struct origin *origin)
{
    if (writer->last_process && writer->last_process->origin == origin)
        return writer->last_process;
    struct written_process **node =
        tfind(&(struct written_process){.origin = origin}, &writer->process_tree, by_origin);
    if (node)
        return writer->last_process = *node;

    struct written_process *process = allocate(sizeof *process);
    *process = (struct written_process){origin, (uint32_t)writer->processes.count, .stacks.store = origin->stacks};
    while (!tsearch(process, &writer->process_tree, by_origin))
        allocate_draw_on_reserve();
    ARRAY_APPEND(&writer->processes, process);
    ARRAY_APPEND(&writer->defined.origins, origin_hold(origin));
    definitions_write_process(&writer->definitions, process->number, origin);
    return writer->last_process = process;
}

static uint32_t number_type(void *context, struct event_type *type)
{
    struct file_writer *writer = context;
    uint32_t *number = type_table_find(&writer->type_numbers, type);
    if (number)
        return *number;
    number = allocate(sizeof *number);
    *number = (uint32_t)writer->defined.types.count;
    type_table_add(&writer->type_numbers, type, number);
    event_type_hold(type);
    ARRAY_APPEND(&writer->defined.types, type);
    uint32_t process = process_of(writer, type->origin)->number;
    definitions_write_type(&writer->definitions, *number, process, type);
    return *number;
}

static void note_stack(void *context, struct origin *origin, uint32_t stack)
{
    stack_writer_note(&process_of(context, origin)->stacks, stack);
}

static void put_new_thread_names(struct file_writer *writer, struct written_process *process)
{
    struct origin *origin = process->origin;
    struct thread_name *names = NULL;
    pthread_mutex_lock(&origin->lock);
    size_t count = origin->threads.count;
    if (origin->threads_serial != process->threads_serial && count > 0)
        names = memcpy(allocate(count * sizeof *names), origin->threads.items, count * sizeof *names);
    process->threads_serial = origin->threads_serial;
    pthread_mutex_unlock(&origin->lock);
    if (!names)
        return;

    AUTO_BUFFER messages = {0};
    for (size_t i = 0, old = 0; i < count; i++) {
        while (old < process->thread_count && process->threads[old].tid < names[i].tid)
            old++;
        if (old == process->thread_count || process->threads[old].tid != names[i].tid ||
            strcmp(process->threads[old].text, names[i].text) != 0)
            definitions_write_thread(&messages, process->number, &names[i]);
    }
    put_messages(writer, (struct block_head){.kind = BLOCK_DEFINITIONS}, &messages, 0);
    free(process->threads);
    process->threads = names;
    process->thread_count = count;
}

/* ---- Records ---- */

void file_writer_end_records(struct file_writer *writer)
{
    uint64_t span = records_encoder_span(writer->encoder);
    if (span == 0)
        return;
    writer->body.bytes.length = writer->body.seams.count = 0;
    struct block_head head = {.kind = BLOCK_RECORDS};
    head.label.records =
        records_encoder_take(writer->encoder, writer->next_seq - span,
                             &(struct records_numbering){number_type, note_stack, writer}, &writer->body);
    put_new_definitions(writer);
    put_body(writer, head, &writer->body);
}

static void move_to(struct file_writer *writer, uint64_t seq)
{
    if (seq != writer->next_seq)
        file_writer_end_records(writer);
    writer->next_seq = seq;
}

size_t file_writer_add(struct file_writer *writer, uint64_t seq, const struct log_stretch *stretch, uint64_t *records)
{
    move_to(writer, seq);
    size_t bytes = records_encoder_add(writer->encoder, stretch, records);
    writer->next_seq += *records;
    if (records_encoder_is_full(writer->encoder))
        file_writer_end_records(writer);
    return bytes;
}

void file_writer_omit(struct file_writer *writer, uint64_t seq, uint64_t count)
{
    move_to(writer, seq);
    records_encoder_omit(writer->encoder, count);
    writer->next_seq += count;
}

void file_writer_put_session(struct file_writer *writer, const struct buffer *json)
{
    put_block(writer, (struct block_head){.kind = BLOCK_SESSION}, json->bytes, json->length);
}

void file_writer_put_code(struct file_writer *writer, struct origin *origin, const struct buffer *journal)
{
    struct block_head head = {.kind = BLOCK_CODE, .label.process = process_of(writer, origin)->number};
    put_new_definitions(writer);
    put_messages(writer, head, journal, 0);
}

bool file_writer_flush(struct file_writer *writer, bool wait)
{
    file_writer_end_records(writer);
    put_new_definitions(writer);
    bool any_left = false;
    AUTO_BUFFER piece = {0};
    for (size_t i = 0; i < writer->processes.count; i++) {
        struct written_process *process = writer->processes.items[i];
        struct block_head head = {.kind = BLOCK_STACKS, .label.process = process->number};
        for (; stack_writer_flush(&process->stacks, wait, &piece); piece.length = 0)
            put_block(writer, head, piece.bytes, piece.length);
        any_left |= stack_writer_has_work(&process->stacks);
        put_new_thread_names(writer, process);
    }
    return any_left;
}

/* ---- The end ---- */

bool index_next(struct byte_reader *reader, uint64_t *offset, struct block_head *head)
{
    if (reader->left == 0)
        return false;
    *offset = read_number(reader, sizeof *offset);
    reader->failed = reader->failed || !block_read_head(reader->at, reader->left, head);
    return !reader->failed && read_bytes(reader, head->head_bytes);
}

static void put_index(struct file_writer *writer)
{
    struct byte_reader reader = byte_reader_of(writer->index.bytes, writer->index.length);
    uint64_t offset;
    struct block_head head;
    for (size_t start = 0; index_next(&reader, &offset, &head);) {
        size_t end = writer->index.length - reader.left;
        if (end - start < ENOUGH_BODY_BYTES && reader.left > 0)
            continue;
        put_block(writer, (struct block_head){.kind = BLOCK_INDEX}, writer->index.bytes + start, end - start);
        start = end;
    }
}

void file_writer_close(struct file_writer *writer, const struct buffer *session_json)
{
    /* Once more, so that no one damaged block makes the others unreadable. */
    writer->definitions_written = 0;
    put_new_definitions(writer);
    file_writer_put_session(writer, session_json);
    struct block_head end = {.kind = BLOCK_END, .label.index_offset = writer->taken + writer->out.length};
    put_index(writer);
    put_block(writer, end, NULL, 0);
}

size_t file_writer_closing_bytes(const struct file_writer *writer)
{
    size_t bodies = writer->definitions.length + writer->index.length;
    return bodies + (bodies / ENOUGH_BODY_BYTES + 8) * 4 * BLOCK_HEADER_BYTES;
}

void file_writer_take(struct file_writer *writer)
{
    writer->taken += writer->out.length;
    writer->out.length = 0;
    writer->index_taken = writer->index.length;
    writer->definitions_taken = writer->definitions_written;
}

void file_writer_retract(struct file_writer *writer)
{
    writer->out.length = 0;
    writer->index.length = writer->index_taken;
    writer->definitions_written = writer->definitions_taken;
}
