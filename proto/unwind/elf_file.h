/* Where an ELF file, which is untrusted, has its segments and its unwind tables. Any thread. */
#ifndef PROTO_UNWIND_ELF_FILE_H
#define PROTO_UNWIND_ELF_FILE_H

#include "proto/unwind/eh_frame.h"

#define ELF_MAX_SEGMENTS 16

/* Addresses are as the file counts them. */
struct elf_layout {
    struct unwind_tables tables;
    uint64_t entry;
    size_t segment_count;
    struct elf_segment {
        uint64_t address;
        uint64_t offset;
        uint64_t size;
        bool is_code;
    } segments[ELF_MAX_SEGMENTS];
};

/* False, with an empty layout, if it is no ELF file for this processor. */
bool elf_read_layout(int fd, struct elf_layout *layout);

#endif
