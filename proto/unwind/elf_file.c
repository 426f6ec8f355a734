#include "proto/unwind/elf_file.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "proto/processor.h"

#define MAX_HEADERS 256

static bool read_at(int fd, uint64_t offset, void *to, size_t size)
{
    return syscall(SYS_pread64, fd, to, size, offset) == (long)size;
}

static uint64_t find_section(int fd, const Elf64_Ehdr *file)
{
    Elf64_Shdr names, section;
    char name[sizeof ".eh_frame"];
    if (!read_at(fd, file->e_shoff + file->e_shstrndx * sizeof names, &names, sizeof names))
        return 0;
    for (size_t i = 0; i < MIN(file->e_shnum, MAX_HEADERS); i++)
        if (read_at(fd, file->e_shoff + i * sizeof section, &section, sizeof section) &&
            read_at(fd, names.sh_offset + section.sh_name, name, sizeof name) &&
            memcmp(name, ".eh_frame", sizeof name) == 0)
            return section.sh_addr;
    return 0;
}

bool elf_read_layout(int fd, struct elf_layout *layout)
{
    memset(layout, 0, sizeof *layout);
    Elf64_Ehdr file;
    if (!read_at(fd, 0, &file, sizeof file) || memcmp(file.e_ident, ELFMAG, SELFMAG) != 0 ||
        file.e_ident[EI_CLASS] != ELFCLASS64 || file.e_machine != PROCESSOR_ELF_MACHINE)
        return false;
    layout->entry = file.e_entry;
    Elf64_Phdr header;
    for (size_t i = 0;
         i < MIN(file.e_phnum, MAX_HEADERS) && read_at(fd, file.e_phoff + i * sizeof header, &header, sizeof header);
         i++) {
        if (header.p_type == PT_GNU_EH_FRAME)
            layout->tables.index = header.p_vaddr;
        else if (header.p_type == PT_LOAD && layout->segment_count < ELF_MAX_SEGMENTS)
            layout->segments[layout->segment_count++] =
                (struct elf_segment){header.p_vaddr, header.p_offset, header.p_filesz, header.p_flags & PF_X};
    }
    /* A static program is linked without an index. */
    if (!layout->tables.index)
        layout->tables.frames = find_section(fd, &file);
    return true;
}
