/* Opening a recording from its files. Any thread; it waits for the disk. */
#ifndef SERVER_RECORDINGS_LOAD_H
#define SERVER_RECORDINGS_LOAD_H

#include "server/recordings/recording.h"

/* Owns its strings. */
typedef ARRAY_OF(char *) path_list;

void path_list_free(path_list *paths);

/* The recording files in a folder, in their order. */
path_list recording_files_in(const char *folder);

/*
 * `path` is a file, or a folder with the files of one session. It reads indexes and definitions, and no records. NULL
 * if none of it can be read; the error does not name the path. `thorough` is as for survey_file.
 */
struct recording *recording_load(const char *path, bool thorough, struct error *error);

#endif
