/* What DWARF says of an address: its file and line, and the calls that were inlined there. */
#ifndef SERVER_NATIVE_SYMBOLIZER_SOURCES_H
#define SERVER_NATIVE_SYMBOLIZER_SOURCES_H

#include <elfutils/libdw.h>

#include "server/base/allocate.h"
#include "server/native/symbolizer/intervals.h"

#define MAX_FRAMES 128

/* Entries of the debug information, by the addresses that they cover. */
struct entry_index {
    struct intervals ranges;
    ARRAY_OF(Dwarf_Die) entries;
};

struct sources {
    struct entry_index units;
    struct entry_index **functions; /* for each unit, once it has been needed */
};

/* Any string may be NULL. */
struct source_frame {
    const char *function; /* perhaps mangled */
    const char *file;
    uint32_t line;
};

struct source_place {
    const char *folder; /* that relative files are in */
    uint64_t start;     /* of the piece of the outermost function that holds the address; 0 if none is known */
    uint64_t end;
    size_t frame_count;
    struct source_frame frames[MAX_FRAMES]; /* innermost first */
};

/* `dwarf` may be NULL. */
void sources_read(struct sources *sources, Dwarf *dwarf);
void sources_find(struct sources *sources, uint64_t address, struct source_place *place);
void sources_free(struct sources *sources);

#endif
