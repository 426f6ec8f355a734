#include "object.h"

#include <elf.h>
#include <stdlib.h>

#include "arguments.h"

/* libtcc aligns its table of sections to four bytes only. */
static Elf64_Shdr section_at(const char *file, size_t index)
{
    Elf64_Shdr section;
    memcpy(&section, file + ((const Elf64_Ehdr *)file)->e_shoff + index * sizeof section, sizeof section);
    return section;
}

/* An empty one if there is none. */
static Elf64_Shdr find_section(const char *file, const char *name)
{
    const Elf64_Ehdr *header = (const void *)file;
    const char *names = file + section_at(file, header->e_shstrndx).sh_offset;
    for (size_t i = 0; i < header->e_shnum; i++)
        if (strcmp(names + section_at(file, i).sh_name, name) == 0)
            return section_at(file, i);
    return (Elf64_Shdr){0};
}

static uint16_t width_of(uint16_t machine, uint32_t type)
{
    return type == (machine == EM_X86_64 ? R_X86_64_64 : R_AARCH64_ABS64) ? 8 : 4;
}

bool object_find_code(const void *bytes, size_t size, struct ringside_compilation_result *result)
{
    const char *file = bytes;
    const Elf64_Ehdr *header = bytes;
    if (size < sizeof *header || memcmp(file, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_CLASS] != ELFCLASS64)
        return false;
    Elf64_Shdr text = find_section(file, ".text"), table = find_section(file, ".rela.text");
    result->code = file + text.sh_offset;
    result->code_size = text.sh_size;

    size_t count = table.sh_size / sizeof(Elf64_Rela);
    struct ringside_relocation *relocations = must_have(calloc(count + 1, sizeof *relocations));
    for (size_t i = 0; i < count; i++) {
        Elf64_Rela entry;
        memcpy(&entry, file + table.sh_offset + i * sizeof entry, sizeof entry);
        /* One new string would renumber every later symbol, so targets are left to the comparison of whole objects. */
        uint32_t type = ELF64_R_TYPE(entry.r_info);
        relocations[i] = (struct ringside_relocation){(uint32_t)entry.r_offset, width_of(header->e_machine, type),
                                                      (uint16_t)type, 0};
    }
    result->relocations = relocations;
    result->relocation_count = count;
    return true;
}
