/*
 * All that libtcc learns from outside: files, the date and the working folder. libtcc has no hooks for them, so the
 * linker's --wrap sends its calls to world.c, which asks the world that is set here. For one thread.
 */
#ifndef TCC_WORLD_H
#define TCC_WORLD_H

#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>

#define QUERY_LOCAL_TIME "local_time" /* "YEAR MONTH DAY HOUR MINUTE SECOND" */
#define QUERY_WORKING_FOLDER "working_folder"

struct bytes {
    const char *start;
    size_t size;
};

/* What either gives lasts until its next call. False: there is no such thing. */
struct world {
    bool (*read_file)(struct world *world, const char *path, struct bytes *contents);
    bool (*ask)(struct world *world, const char *query, struct bytes *answer);
};

/* Until world_leave, what libtcc writes goes to `output_fd`, and its call of exit jumps to `on_exit`. */
void world_enter(struct world *world, int output_fd, jmp_buf *on_exit);
void world_leave(void);

#endif
