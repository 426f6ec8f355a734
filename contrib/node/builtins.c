#include "builtins.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COMPARED_BYTES 4096

/* Comparing the two ends is proof enough, and leaves the pages between them untouched. */
static bool is_copy(const struct builtins *builtins, const char *start)
{
    size_t tail = builtins->size - COMPARED_BYTES;
    return memcmp(start, builtins->original, COMPARED_BYTES) == 0 &&
           memcmp(start + tail, builtins->original + tail, COMPARED_BYTES) == 0;
}

/* The copy is a read-only, executable mapping of its own inside the isolate's code range. */
static const char *find_copy(const struct builtins *builtins, const char *range, size_t range_size)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return NULL;
    const char *copy = NULL;
    char *line = NULL;
    size_t capacity = 0;
    while (!copy && getline(&line, &capacity, maps) > 0) {
        char *rest;
        uintptr_t start = strtoull(line, &rest, 16);
        uintptr_t end = strtoull(rest + 1, &rest, 16);
        size_t offset = start - (uintptr_t)range;
        if (offset < range_size && end - start >= builtins->size && strncmp(rest, " r-x", 4) == 0 &&
            is_copy(builtins, range + offset))
            copy = range + offset;
    }
    free(line);
    fclose(maps);
    return copy;
}

struct builtins builtins_locate(struct v8_isolate *isolate)
{
    struct builtins builtins = {0};
    const char *range = NULL;
    size_t range_size = 0;
    v8.get_builtins_range(isolate, &builtins.original, &builtins.size);
    v8.get_code_range(isolate, &range, &range_size);
    if (builtins.size >= COMPARED_BYTES)
        builtins.copy = find_copy(&builtins, range, range_size);
    return builtins;
}

bool builtins_contain(const struct builtins *builtins, const char *address, size_t *offset)
{
    *offset = (uintptr_t)address - (uintptr_t)builtins->original;
    if (*offset >= builtins->size && builtins->copy)
        *offset = (uintptr_t)address - (uintptr_t)builtins->copy;
    return *offset < builtins->size;
}
