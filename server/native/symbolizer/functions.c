#include "server/native/symbolizer/functions.h"

#include <string.h>

#include "server/native/symbolizer/plt.h"

void functions_add(struct functions *functions, uint64_t start, uint64_t size, uint32_t rank, struct function_name name)
{
    intervals_add(&functions->ranges, start, start + size, rank, functions->count);
    ARRAY_APPEND(functions, name);
}

/* Of several names for one function, the one that a programmer would have called: `read`, not `__libc_read`. */
static uint32_t rank_of(const char *name, const GElf_Sym *symbol)
{
    uint32_t is_exported = GELF_ST_BIND(symbol->st_info) != STB_LOCAL;
    uint32_t is_current = !strchr(name, '@') || strstr(name, "@@");
    uint32_t plainness = 15 - (uint32_t)MIN(strspn(name, "_"), 15);
    uint32_t brevity = 0xffff - (uint32_t)strnlen(name, 0xffff);
    return is_exported << 21 | is_current << 20 | plainness << 16 | brevity;
}

/* 0 unless the section holds code. */
static uint64_t end_of_code_section(Elf *elf, GElf_Word index, Dwarf_Addr bias)
{
    GElf_Shdr header;
    bool is_code = gelf_getshdr(elf_getscn(elf, index), &header) && (header.sh_flags & SHF_EXECINSTR);
    return is_code ? header.sh_addr + header.sh_size + bias : 0;
}

/* Assembly often gives no size. Such a symbol reaches to the next, unless it is a label inside a function. */
static void add_unsized(struct functions *functions, struct functions *unsized)
{
    struct intervals *labels = &unsized->ranges, *sized = &functions->ranges;
    intervals_sort(labels);
    for (size_t i = 0; i < labels->count; i++) {
        struct interval *label = &labels->items[i];
        size_t next_label = intervals_starting_by(labels, label->start);
        size_t next_sized = intervals_starting_by(sized, label->start);
        if (next_label < labels->count)
            label->end = MIN(label->end, labels->items[next_label].start);
        if (next_sized < sized->count)
            label->end = MIN(label->end, sized->items[next_sized].start);
        if (intervals_find(sized, label->start))
            label->end = label->start;
    }
    for (size_t i = 0; i < labels->count; i++) {
        const struct interval *label = &labels->items[i];
        functions_add(functions, label->start, label->end - label->start, label->rank, unsized->items[label->value]);
    }
}

void functions_read(struct functions *functions, Dwfl_Module *module)
{
    struct functions unsized = {0};
    bool has_local_functions = false;
    for (int i = 1, count = dwfl_module_getsymtab(module); i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr start;
        GElf_Word section;
        Elf *elf;
        Dwarf_Addr bias;
        const char *name = dwfl_module_getsym_info(module, i, &symbol, &start, &section, &elf, &bias);
        if (!name || !name[0] || section == SHN_UNDEF)
            continue;
        int type = GELF_ST_TYPE(symbol.st_info);
        bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC;
        if (!is_function && (type != STT_NOTYPE || name[0] == '$')) /* AArch64 marks code and data with $x and $d */
            continue;
        has_local_functions |= is_function && GELF_ST_BIND(symbol.st_info) == STB_LOCAL;
        uint64_t section_end = end_of_code_section(elf, section, bias);
        struct function_name entry = {name, false};
        if (symbol.st_size > 0 && (is_function || section_end))
            functions_add(functions, start, symbol.st_size, rank_of(name, &symbol), entry);
        else if (start < section_end)
            functions_add(&unsized, start, section_end - start, rank_of(name, &symbol), entry);
    }
    Dwarf_Addr bias;
    plt_add_entries(functions, dwfl_module_getelf(module, &bias));
    intervals_sort(&functions->ranges);
    /* In a stripped file the next symbol may be many functions away. */
    if (has_local_functions)
        add_unsized(functions, &unsized);
    intervals_sort(&functions->ranges);
    functions_free(&unsized);
}

void functions_free(struct functions *functions)
{
    free(functions->ranges.items);
    free(functions->items);
}
