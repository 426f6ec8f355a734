/* One executable mapping of a file in a process. It never changes, so any thread that holds it may read it. */
#ifndef SERVER_NATIVE_MODULE_H
#define SERVER_NATIVE_MODULE_H

#include "server/native/file.h"

struct native_module {
    size_t references;
    uint64_t start;
    uint64_t end;
    uint64_t file_offset;
    uint64_t device;
    uint64_t inode;
    struct native_file *file; /* NULL if it could not be had */
    struct native_file *root; /* where to look for its debug file; may be NULL */
    char path[];
};

/* Closes `fd`, which may be -1. NULL if the mapping is a JIT's memory and no module. */
struct native_module *native_module_create(const struct mapping *mapping, int fd, struct native_file *root);

struct native_module *native_module_hold(struct native_module *module);
void native_module_release(struct native_module *module);

/* Whether the two have the same bytes at any address that both cover. */
bool native_modules_agree(const struct native_module *a, const struct native_module *b);

#endif
