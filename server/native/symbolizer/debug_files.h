/* Finding separate debug files: in the process's file system, then in ours, and never on the network. */
#ifndef SERVER_NATIVE_SYMBOLIZER_DEBUG_FILES_H
#define SERVER_NATIVE_SYMBOLIZER_DEBUG_FILES_H

#include "proto/basics.h"

struct debug_search {
    int root;         /* the process's, or -1 */
    const char *path; /* of the file that refers to it */
    const char *link; /* the name by which it does, or NULL */
    uint32_t checksum;
    const uint8_t *build_id; /* which the debug file must have; else it must have the checksum */
    size_t build_id_size;
};

/* A descriptor or -1. The caller frees `*found_path`. */
int debug_file_find(const struct debug_search *search, char **found_path);

/* The caller frees it. */
char *build_id_text(const uint8_t *build_id, size_t size);

#endif
