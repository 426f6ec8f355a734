/* What every fuzz target has to give, and what it may use. docs/testing.md says how they are run. */
#ifndef TESTS_FUZZ_SUPPORT_FUZZ_H
#define TESTS_FUZZ_SUPPORT_FUZZ_H

#include "proto/bytes.h"
#include "server/json/reader.h"

/* A target defines these two. The first is called once, and adds its seeds, which must be the same in every run. */
void fuzz_prepare(void);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

void fuzz_add_seed(const void *bytes, size_t size);
void fuzz_add_texts(const char *const *texts, size_t count);

/* Appends its bytes. A target runs at the root of the sources. */
void fuzz_read_file(const char *path, struct buffer *bytes);

#define fuzz_require(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
_Noreturn void fuzz_fail(const char *file, int line, const char *condition);

/* A memfd with these bytes, padded with zeros to `file_size`, and sealed against changes of size. */
struct fuzz_file {
    int fd;
    char path[32];
};

#define AUTO_FUZZ_FILE CLEANUP(fuzz_file_close) struct fuzz_file

struct fuzz_file fuzz_file_create(const void *bytes, size_t size, size_t file_size);
void fuzz_file_close(struct fuzz_file *file);

/* A copy that ends in a NUL. To be freed. */
char *fuzz_text(const void *bytes, size_t size);

/* These two go by libc and cJSON, and not by the code under test. The second requires one JSON value on one line. */
bool fuzz_is_utf8(const char *text, size_t length);
cJSON *fuzz_parse_json(const char *text, size_t length);

/* Prints both, if they differ. */
void fuzz_require_same(const struct buffer *one, const struct buffer *other);

/* Of those with low numbers, to notice a leak. */
size_t fuzz_count_descriptors(void);

static inline void fuzz_put_number(struct buffer *bytes, uint64_t value, size_t size)
{
    buffer_append(bytes, &value, size);
}

/* A piece is a u16 size and then its bytes. One that claims too many gets what is left. */
static inline void fuzz_put_piece(struct buffer *bytes, const void *piece, size_t size)
{
    fuzz_put_number(bytes, size, 2);
    buffer_append(bytes, piece, size);
}

static inline struct byte_reader fuzz_take_piece(struct byte_reader *input)
{
    size_t size = read_number(input, 2);
    size = input->failed ? 0 : MIN(size, input->left);
    const void *bytes = read_bytes(input, size);
    return byte_reader_of(bytes ? bytes : "", size);
}

#endif
