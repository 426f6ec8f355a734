/*
 * A target's seeds, and the inputs that are made of them.
 *
 * libFuzzer's -seed does not make a run repeat: what it tries next depends on coverage, and that on clocks, threads and
 * addresses. So with FUZZ_FIXED set the n-th input depends on nothing but n and the seeds.
 */
#include <stdio.h>

#include "server/base/allocate.h"
#include "tests/fuzz/support/fuzz.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t capacity);

static ARRAY_OF(struct buffer) seeds;
static bool is_fixed;

void fuzz_add_seed(const void *bytes, size_t size)
{
    struct buffer seed = {0};
    buffer_append(&seed, bytes, size);
    ARRAY_APPEND(&seeds, seed);
}

void fuzz_add_texts(const char *const *texts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        fuzz_add_seed(texts[i], strlen(texts[i]));
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    is_fixed = getenv("FUZZ_FIXED") != NULL;
    fuzz_prepare();
    const char *corpus = getenv("FUZZ_CORPUS");
    for (size_t i = 0; corpus && i < seeds.count; i++) {
        AUTO_FREE char *path = format_string("%s/seed-%zu", corpus, i);
        FILE *file = fopen(path, "wbe");
        fuzz_require(file && fwrite(seeds.items[i].bytes, 1, seeds.items[i].length, file) == seeds.items[i].length);
        fuzz_require(fclose(file) == 0);
    }
    return 0;
}

static size_t draw(size_t below)
{
    static unsigned short state[3] = {1, 2, 3};
    return (size_t)nrand48(state) % below;
}

static size_t change(uint8_t *bytes, size_t size, size_t capacity)
{
    static const uint64_t edges[] = {0, 1, 8, 0x80, 0xffff, INT32_MAX, UINT32_MAX, INT64_MAX, 1ULL << 63, UINT64_MAX};
    size_t at = draw(size), length = (size_t)1 << draw(4), kind = draw(8);
    length = MIN(length, size - at);
    if (kind < 2) {
        bytes[at] ^= 1U << draw(8);
    } else if (kind < 4) {
        bytes[at] = (uint8_t)draw(256);
    } else if (kind == 4) {
        memcpy(bytes + at, &edges[draw(COUNT_OF(edges))], length);
    } else if (kind == 5) {
        memmove(bytes + at, bytes + draw(size - length + 1), length);
    } else if (kind == 6 && length < size) {
        memmove(bytes + at, bytes + at + length, size - at - length);
        return size - length;
    } else if (size + length <= capacity) {
        memmove(bytes + at + length, bytes + at, size - at);
        return size + length;
    }
    return size;
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed)
{
    (void)seed;
    if (!is_fixed)
        return LLVMFuzzerMutate(bytes, size, capacity);
    const struct buffer *model = &seeds.items[draw(seeds.count)];
    size = MIN(model->length, capacity);
    memcpy(bytes, model->bytes, size);
    for (size_t count = 1 + draw(3); count > 0; count--)
        size = change(bytes, size, capacity);
    return size;
}
