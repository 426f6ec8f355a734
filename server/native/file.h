/* The open files behind native modules. Processes that map the same file share one descriptor. Any thread. */
#ifndef SERVER_NATIVE_FILE_H
#define SERVER_NATIVE_FILE_H

#include <sys/queue.h>

#include "server/native/wire.h"

struct native_file {
    LIST_ENTRY(native_file) link;
    size_t references;
    uint64_t serial; /* never repeats */
    int fd;
    uint64_t device;
    uint64_t inode;
    uint64_t mount; /* of a root folder */
    struct file_stamp stamp;
    bool is_elf;
    uint32_t crashes; /* of the symbolizer, on this file; for the worker's thread */
};

/* These close `fd`, which may be -1 or an O_PATH descriptor. NULL if it is of no use, or the server holds too many. */
struct native_file *native_file_share(int fd);
struct native_file *native_file_share_root(int fd);

/* The server's own vDSO, which the kernel gives to every 64-bit process. NULL if that mapping is something else. */
struct native_file *native_file_share_vdso(uint64_t start, uint64_t end);

/* Both take NULL. */
struct native_file *native_file_hold(struct native_file *file);
void native_file_release(struct native_file *file);

#endif
