#include "server/native/module.h"

#include <string.h>

#include "proto/atomics.h"
#include "server/base/allocate.h"

static bool is_plain_memory(const char *path)
{
    static const char *const prefixes[] = {"/memfd:", "/dev/zero", "/anon_hugepage", "/SYSV"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncmp(path, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

struct native_module *native_module_create(const struct mapping *mapping, int fd, struct native_file *root)
{
    struct native_file *file = native_file_share(fd);
    if (!file && strcmp(mapping->path, VDSO_PATH) == 0)
        file = native_file_share_vdso(mapping->start, mapping->end);
    if (is_plain_memory(mapping->path) && !(file && file->is_elf)) {
        native_file_release(file);
        return NULL;
    }
    size_t path_size = strlen(mapping->path) + 1;
    struct native_module *module = allocate(sizeof *module + path_size);
    *module = (struct native_module){
        .references = 1,
        .start = mapping->start,
        .end = mapping->end,
        .file_offset = mapping->file_offset,
        .device = mapping->device,
        .inode = mapping->inode,
        .file = file,
        .root = native_file_hold(root),
    };
    memcpy(module->path, mapping->path, path_size);
    return module;
}

struct native_module *native_module_hold(struct native_module *module)
{
    fetch_add(&module->references, 1);
    return module;
}

void native_module_release(struct native_module *module)
{
    if (!module || fetch_sub(&module->references, 1) > 1)
        return;
    native_file_release(module->file);
    native_file_release(module->root);
    free(module);
}

/* A file that was written over in place keeps its inode, but is another native_file. */
bool native_modules_agree(const struct native_module *a, const struct native_module *b)
{
    return a->device == b->device && a->inode == b->inode && a->start - a->file_offset == b->start - b->file_offset &&
           (a->file == b->file || !a->file || !b->file);
}
