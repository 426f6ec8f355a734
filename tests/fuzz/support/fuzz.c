#include "tests/fuzz/support/fuzz.h"

#include <fcntl.h>
#include <locale.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>
#include <wchar.h>

void fuzz_fail(const char *file, int line, const char *condition)
{
    /* Standard error is closed, since the product logs what it refuses. */
    printf("%s:%d: this does not hold: %s\n", file, line, condition);
    fflush(stdout);
    abort();
}

void fuzz_require_same(const struct buffer *one, const struct buffer *other)
{
    bool same = one->length == other->length && (!one->length || memcmp(one->bytes, other->bytes, one->length) == 0);
    if (!same)
        printf("%.*s\n  differs from\n%.*s\n", (int)one->length, one->bytes, (int)other->length, other->bytes);
    fuzz_require(same);
}

size_t fuzz_count_descriptors(void)
{
    size_t count = 0;
    for (int fd = 0; fd < 64; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

void fuzz_read_file(const char *path, struct buffer *bytes)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    fuzz_require(fd >= 0);
    for (ssize_t size; (size = read(fd, buffer_reserve(bytes, 4 * KIB), 4 * KIB)) > 0;)
        bytes->length += (size_t)size;
    close(fd);
}

struct fuzz_file fuzz_file_create(const void *bytes, size_t size, size_t file_size)
{
    struct fuzz_file file = {.fd = memfd_create("fuzz", MFD_CLOEXEC | MFD_ALLOW_SEALING)};
    fuzz_require(write(file.fd, bytes, size) == (ssize_t)size);
    fuzz_require(ftruncate(file.fd, (off_t)MAX(size, file_size)) == 0);
    fuzz_require(fcntl(file.fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0);
    snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.fd);
    return file;
}

void fuzz_file_close(struct fuzz_file *file)
{
    fuzz_require(close(file->fd) == 0);
}

char *fuzz_text(const void *bytes, size_t size)
{
    char *text = strndup(size ? bytes : "", size);
    fuzz_require(text);
    return text;
}

/* Coverage of this would only reward long output. */
#ifdef __clang__
#define UNWATCHED __attribute__((no_sanitize("coverage")))
#else
#define UNWATCHED
#endif

UNWATCHED bool fuzz_is_utf8(const char *text, size_t length)
{
    static locale_t utf8;
    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    fuzz_require(utf8);
    locale_t before = uselocale(utf8);
    size_t at = 0;
    for (size_t size = 1; at < length; at += size) {
        wchar_t character = 0;
        size = (uint8_t)text[at] < 0x80 ? 1 : mbrtowc(&character, text + at, length - at, &(mbstate_t){0});
        if (size > 4 || character > 0x10ffff)
            break;
    }
    uselocale(before);
    return at == length;
}

UNWATCHED cJSON *fuzz_parse_json(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        fuzz_require((uint8_t)text[i] >= ' ');
    fuzz_require(fuzz_is_utf8(text, length));
    const char *end = NULL;
    cJSON *value = cJSON_ParseWithLengthOpts(text, length, &end, false);
    fuzz_require(value && end == text + length);
    return value;
}
