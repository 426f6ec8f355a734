/*
 * Any bytes as a recording. Unless they begin as a file does they are blocks with no framing, each a u8 kind and two
 * pieces, its label and its body. The product's own writer then compresses and frames them, so changes reach the
 * decoders. An empty index, and the end, are filled in truly.
 */
#include "server/base/state_lock.h"
#include "server/recordings/format/block.h"
#include "server/recordings/recorded_process.h"
#include "server/sessions/contents.h"
#include "tests/fuzz/support/sessions.h"

#define FILE_ID 7
#define KIND_DAMAGED 0x80

static void add_sample(const char *path)
{
    AUTO_BUFFER file = {0};
    AUTO_BUFFER seed = {0};
    AUTO_BUFFER body = {0};
    fuzz_read_file(path, &file);
    fuzz_add_seed(file.bytes, file.length);
    ZSTD_DCtx *decompressor = NULL;
    struct block_head head;
    for (size_t offset = PREAMBLE_BYTES; offset < file.length; offset += block_bytes(&head)) {
        const uint8_t *at = (const uint8_t *)file.bytes + offset;
        fuzz_require(block_read_head(at, file.length - offset, &head));
        fuzz_require(block_unpack(&body, &decompressor, &head, at + head.head_bytes) && body.length <= UINT16_MAX);
        fuzz_put_number(&seed, head.kind, 1);
        fuzz_put_piece(&seed, &head.label, head.head_bytes - BLOCK_HEADER_BYTES);
        fuzz_put_piece(&seed, body.bytes, head.kind == BLOCK_INDEX ? 0 : body.length);
    }
    ZSTD_freeDCtx(decompressor);
    /* The size chooses how it is read. */
    for (int i = 0; i < FUZZ_READINGS; i++) {
        fuzz_add_seed(seed.bytes, seed.length);
        fuzz_put_number(&seed, 0, 1);
    }
}

void fuzz_prepare(void)
{
    fuzz_server_open();
    add_sample("tests/samples/session-1.ringside");
    add_sample("tests/samples/profile-1.ringside");
}

static void frame_blocks(struct byte_reader input, struct buffer *file)
{
    static ZSTD_CCtx *compressor;
    AUTO_BUFFER index = {0};
    uint64_t index_offset = 0;
    preamble_write(file, FILE_ID);
    for (unsigned kind; (kind = (unsigned)read_number(&input, 1)) != 0;) {
        struct block_head head = {.kind = kind & ~KIND_DAMAGED, .file_id = FILE_ID};
        struct byte_reader label = fuzz_take_piece(&input), given = fuzz_take_piece(&input);
        memcpy(&head.label, label.at, MIN(label.left, sizeof head.label));
        if (kind == BLOCK_INDEX && given.left == 0 && index.length > 0)
            given = byte_reader_of(index.bytes, index.length);
        index_offset = kind == BLOCK_INDEX ? file->length : index_offset;
        if (kind == BLOCK_END)
            head.label.index_offset = index_offset;
        size_t offset = file->length;
        struct block_body body = {.bytes = {(char *)given.at, given.left, given.left}};
        size_t head_bytes = block_write(file, &compressor, &head, &body);
        fuzz_put_number(&index, offset, 8);
        buffer_append(&index, file->bytes + offset, head_bytes);
        if (kind & KIND_DAMAGED)
            file->bytes[file->length - 1] ^= 1;
    }
}

static void check_code(struct session *session)
{
    origin_list origins = {0};
    state_lock();
    session_origins(session, &origins);
    state_unlock();
    for (size_t i = 0; i < MIN(origins.count, 4); i++) {
        struct process *process = recorded_process_load(session->recording, origins.items[i], 0);
        WITH_STATE_LOCK;
        fuzz_check_code(&process->code);
        process_release(process);
    }
    free(origins.items);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    AUTO_BUFFER framed = {0};
    if (size > 0 && bytes[0] == 0x89)
        buffer_append(&framed, bytes, size);
    else
        frame_blocks(byte_reader_of(bytes, size), &framed);
    AUTO_FUZZ_FILE file = fuzz_file_create(framed.bytes, framed.length, 0);
    struct session *session = fuzz_session_load(&file, size % 2);
    if (session) {
        AUTO_BUFFER events = {0};
        fuzz_session_read(session, size, &events);
        check_code(session);
    }
    fuzz_server_clear();
    return 0;
}
