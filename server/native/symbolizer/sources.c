#include "server/native/symbolizer/sources.h"

#include <dwarf.h>

#define MAX_DEPTH 512

/* Code that the linker threw away is left at address 0, or at 1 where 0 would end a list. */
static void index_add(struct entry_index *index, Dwarf_Die *entry)
{
    Dwarf_Addr base, start, end;
    size_t before = index->ranges.count;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(entry, next, &base, &start, &end)) > 0;)
        if (start > 1)
            intervals_add(&index->ranges, start, end, 0, index->entries.count);
    if (index->ranges.count > before)
        ARRAY_APPEND(&index->entries, *entry);
}

static void index_free(struct entry_index *index)
{
    free(index->ranges.items);
    free(index->entries.items);
}

/* Not from .debug_aranges, which clang leaves out. */
void sources_read(struct sources *sources, Dwarf *dwarf)
{
    Dwarf_Die entry;
    for (Dwarf_CU *unit = NULL; dwarf && dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &entry, NULL) == 0;)
        if (entry.addr)
            index_add(&sources->units, &entry);
    intervals_sort(&sources->units.ranges);
    sources->functions = allocate_zeroed((sources->units.entries.count + 1) * sizeof(struct entry_index *));
}

/* A function may stand inside a namespace, a type or another function. */
static void index_functions(struct entry_index *index, Dwarf_Die *parent, int depth)
{
    Dwarf_Die child;
    if (depth > MAX_DEPTH || dwarf_child(parent, &child) != 0)
        return;
    do {
        if (dwarf_tag(&child) == DW_TAG_subprogram)
            index_add(index, &child);
        index_functions(index, &child, depth + 1);
    } while (dwarf_siblingof(&child, &child) == 0);
}

static const struct entry_index *functions_of(struct sources *sources, size_t number)
{
    if (!sources->functions[number]) {
        Dwarf_Die *unit = &sources->units.entries.items[number], split = {0};
        uint8_t type = 0;
        dwarf_cu_info(unit->cu, NULL, &type, NULL, &split, NULL, NULL, NULL);
        struct entry_index *index = sources->functions[number] = allocate_zeroed(sizeof *index);
        index_functions(index, type == DW_UT_skeleton && split.addr ? &split : unit, 0);
        intervals_sort(&index->ranges);
    }
    return sources->functions[number];
}

static const char *string_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

static const char *name_of(Dwarf_Die *function)
{
    const char *name = string_of(function, DW_AT_linkage_name);
    name = name ? name : string_of(function, DW_AT_MIPS_linkage_name);
    return name ? name : string_of(function, DW_AT_name);
}

/* Finds the call that was inlined straight into `scope`, or into a block of it, at the address. */
static bool find_inlined_call(Dwarf_Die *scope, uint64_t address, Dwarf_Die *call, int depth)
{
    Dwarf_Die child;
    if (depth > MAX_DEPTH || dwarf_child(scope, &child) != 0)
        return false;
    do {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&child, address) > 0) {
            *call = child;
            return true;
        }
        /* A block's own ranges may be absent, or leave out some of a call's. */
        bool is_block = tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
        if (is_block && find_inlined_call(&child, address, call, depth + 1))
            return true;
    } while (dwarf_siblingof(&child, &child) == 0);
    return false;
}

static void read_call_site(Dwarf_Die *call, struct source_frame *caller)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file, line;
    Dwarf_Die unit;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line) == 0)
        caller->line = (uint32_t)line;
    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file) == 0 &&
        dwarf_diecu(call, &unit, NULL, NULL) && dwarf_getsrcfiles(&unit, &files, NULL) == 0)
        caller->file = dwarf_filesrc(files, file, NULL, NULL);
}

static void read_frames(Dwarf_Die scope, uint64_t address, struct source_place *place)
{
    struct source_frame outermost_first[MAX_FRAMES];
    size_t count = 0;
    outermost_first[count++] = (struct source_frame){.function = name_of(&scope)};
    for (Dwarf_Die call; find_inlined_call(&scope, address, &call, 0); scope = call) {
        count = MIN(count, MAX_FRAMES - 1); /* the innermost takes the place of those past the limit */
        if (!outermost_first[count - 1].line)
            read_call_site(&call, &outermost_first[count - 1]);
        outermost_first[count++] = (struct source_frame){.function = name_of(&call)};
    }
    for (place->frame_count = 0; count > 0;)
        place->frames[place->frame_count++] = outermost_first[--count];
}

void sources_find(struct sources *sources, uint64_t address, struct source_place *place)
{
    place->start = place->end = place->frame_count = 0;
    place->folder = NULL;
    const struct interval *in_unit = intervals_find(&sources->units.ranges, address);
    if (!in_unit)
        return;
    Dwarf_Die *unit = &sources->units.entries.items[in_unit->value];
    place->folder = string_of(unit, DW_AT_comp_dir);

    const struct entry_index *functions = functions_of(sources, in_unit->value);
    const struct interval *function = intervals_find(&functions->ranges, address);
    place->frames[0] = (struct source_frame){0};
    if (function) {
        place->start = function->start;
        place->end = function->end;
        read_frames(functions->entries.items[function->value], address, place);
    }
    Dwarf_Line *row = dwarf_getsrc_die(unit, address);
    int line;
    if (row && dwarf_lineno(row, &line) == 0) {
        place->frames[0].file = dwarf_linesrc(row, NULL, NULL);
        place->frames[0].line = (uint32_t)line;
        place->frame_count = MAX(place->frame_count, 1);
    }
}

void sources_free(struct sources *sources)
{
    for (size_t i = 0; i < sources->units.entries.count; i++) {
        if (sources->functions[i])
            index_free(sources->functions[i]);
        free(sources->functions[i]);
    }
    free(sources->functions);
    index_free(&sources->units);
}
