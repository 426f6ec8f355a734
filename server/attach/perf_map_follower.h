/* Reads a process's perf map as it appears, grows and is written anew. For the loop's thread, with the state lock. */
#ifndef SERVER_ATTACH_PERF_MAP_FOLLOWER_H
#define SERVER_ATTACH_PERF_MAP_FOLLOWER_H

#include "server/attach/perf_map_parser.h"
#include "server/base/loop.h"
#include "server/processes/process.h"
#include "server/processes/target.h"

struct perf_map_listener {
    /* `was_there`: the line is from before the process was attached. */
    void (*take)(void *context, const struct perf_map_line *line, bool was_there);
    /* The lines so far no longer hold. */
    void (*forget)(void *context);
    void *context;
};

struct perf_map_follower;

/* `signal` is sent whenever perf_map_follower_read may have work. */
struct perf_map_follower *perf_map_follower_create(const struct target *target, struct process *process,
                                                   struct perf_map_listener listener, uv_async_t *signal);

/* Takes a last line that has no newline. */
void perf_map_follower_destroy(struct perf_map_follower *follower);

/* Also for a sampler's thread. Reads a bounded amount. True if that reached the end of the file, or there is no file.
 */
bool perf_map_follower_read(struct perf_map_follower *follower);

/* Follows the map that the process holds open, wherever it is. False if it holds none. */
bool perf_map_follower_use_held(struct perf_map_follower *follower);

#endif
