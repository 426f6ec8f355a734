/* Where the program finds its own files. The caller frees each path. */
#ifndef SERVER_BASE_PATHS_H
#define SERVER_BASE_PATHS_H

/* The absolute path of a file in lib/ringside, wherever the tree was installed or built; NULL if it is missing. */
char *paths_find_companion(const char *file_name);

/* $XDG_STATE_HOME/ringside, else ~/.local/state/ringside; NULL if there is no home. */
char *paths_default_data_dir(void);

/* A file in the folder of the default agent socket, which only this user can read. */
char *paths_runtime_file(const char *file_name);

#endif
