/* One ELF file with its debug file, opened through libdw. */
#ifndef SERVER_NATIVE_SYMBOLIZER_IMAGE_H
#define SERVER_NATIVE_SYMBOLIZER_IMAGE_H

#include "server/native/symbolizer/functions.h"
#include "server/native/symbolizer/sources.h"

struct image {
    Dwfl *session;
    Elf *elf; /* NULL if the file cannot be read */
    Dwarf *supplement;
    int supplement_fd;
    Dwarf_Addr dwarf_bias;
    char *build_id;
    const char *warning;
    struct functions functions;
    struct sources sources;
};

/* The descriptors stay the caller's. `root` may be -1. */
void image_open(struct image *image, int fd, const char *path, int root, bool skip_dwarf);
void image_close(struct image *image);

/* The address that the file's own tables use for an offset in it. */
bool image_address_of(const struct image *image, uint64_t offset, uint64_t *address);

#endif
