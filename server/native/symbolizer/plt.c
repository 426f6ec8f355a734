#include "server/native/symbolizer/plt.h"

#include <string.h>

#define ENTRY_BYTES 16

/* The slots of the global offset table, each with the name of what the loader puts there. */
static void read_slots(struct functions *slots, const struct functions *functions, Elf *elf, Elf_Scn *section,
                       const GElf_Shdr *header)
{
    Elf_Scn *table = elf_getscn(elf, header->sh_link);
    Elf_Data *relocations = elf_getdata(section, NULL), *symbols = elf_getdata(table, NULL);
    GElf_Shdr table_header;
    GElf_Rela relocation;
    if (!gelf_getshdr(table, &table_header))
        return;
    for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
        GElf_Sym symbol;
        const char *name = NULL;
        uint64_t type = GELF_R_TYPE(relocation.r_info);
        if (type == R_X86_64_IRELATIVE || type == R_AARCH64_IRELATIVE) {
            /* It has no symbol, but the function that chooses the target bears its name. */
            const struct interval *chooser = intervals_find(&functions->ranges, (uint64_t)relocation.r_addend);
            name = chooser ? functions->items[chooser->value].text : NULL;
        } else if (gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol)) {
            name = elf_strptr(elf, table_header.sh_link, symbol.st_name);
        }
        if (name && name[0])
            functions_add(slots, relocation.r_offset, 1, 0, (struct function_name){name, true});
    }
}

/* jmp *slot(%rip), perhaps after endbr64 and a bnd prefix. */
static uint64_t slot_of_x86_64_entry(const uint8_t *code, size_t size, uint64_t address)
{
    size_t at = memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0;
    at += code[at] == 0xf2;
    int32_t distance;
    if (at + 6 > size || code[at] != 0xff || code[at + 1] != 0x25)
        return 0;
    memcpy(&distance, code + at + 2, sizeof distance);
    return address + at + 6 + (uint64_t)(int64_t)distance;
}

/* adrp x16, page; ldr x17, [x16, offset] */
static uint64_t slot_of_aarch64_entry(const uint8_t *code, uint64_t address)
{
    uint32_t words[2];
    memcpy(words, code, sizeof words);
    if ((words[0] & 0x9f00001f) != 0x90000010 || (words[1] & 0xffc003ff) != 0xf9400211)
        return 0;
    uint64_t pages = (words[0] >> 5 & 0x7ffff) << 2 | (words[0] >> 29 & 3), sign = 1 << 20;
    return (address & ~UINT64_C(0xfff)) + (((pages ^ sign) - sign) << 12) + (words[1] >> 10 & 0xfff) * 8;
}

static void read_entries(struct functions *functions, const struct functions *slots, int machine, Elf_Scn *section,
                         const GElf_Shdr *header)
{
    Elf_Data *data = elf_getdata(section, NULL);
    size_t size = header->sh_entsize == 8 ? 8 : ENTRY_BYTES;
    for (size_t at = 0; data && data->d_buf && at + size <= data->d_size; at += size) {
        const uint8_t *code = (const uint8_t *)data->d_buf + at;
        uint64_t address = header->sh_addr + at;
        uint64_t target = machine == EM_X86_64    ? slot_of_x86_64_entry(code, size, address)
                          : machine == EM_AARCH64 ? slot_of_aarch64_entry(code, address)
                                                  : 0;
        const struct interval *slot = target ? intervals_find(&slots->ranges, target) : NULL;
        if (slot)
            functions_add(functions, address, size, 0, slots->items[slot->value]);
    }
}

void plt_add_entries(struct functions *functions, Elf *elf)
{
    GElf_Ehdr file_header;
    GElf_Shdr header;
    size_t section_names;
    if (!gelf_getehdr(elf, &file_header) || elf_getshdrstrndx(elf, &section_names) != 0)
        return;
    struct functions slots = {0};
    intervals_sort(&functions->ranges);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA && (header.sh_flags & SHF_ALLOC))
            read_slots(&slots, functions, elf, section, &header);
    intervals_sort(&slots.ranges);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name = gelf_getshdr(section, &header) ? elf_strptr(elf, section_names, header.sh_name) : NULL;
        if (!name || strncmp(name, ".plt", strlen(".plt")) != 0)
            continue;
        read_entries(functions, &slots, file_header.e_machine, section, &header);
        /* What lies between the entries calls the lazy binder. Added last, it yields to an entry at its start. */
        functions_add(functions, header.sh_addr, header.sh_size, 0, (struct function_name){name, false});
    }
    functions_free(&slots);
}
