/* The functions that a file's symbol table names, and its PLT entries. libdw's own search is linear. */
#ifndef SERVER_NATIVE_SYMBOLIZER_FUNCTIONS_H
#define SERVER_NATIVE_SYMBOLIZER_FUNCTIONS_H

#include <elfutils/libdwfl.h>

#include "server/base/allocate.h"
#include "server/native/symbolizer/intervals.h"

struct functions {
    struct intervals ranges; /* each value is an index into `items` */
    struct function_name {
        const char *text;
        bool is_plt_entry;
    } * items;
    size_t count;
    size_t capacity;
};

void functions_read(struct functions *functions, Dwfl_Module *module);
void functions_add(struct functions *functions, uint64_t start, uint64_t size, uint32_t rank,
                   struct function_name name);
void functions_free(struct functions *functions);

#endif
