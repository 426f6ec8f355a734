/* This process's place in a collection: joining a spool, leaving it, and the handles that write into it. */
#ifndef AGENT_RECORDER_MEMBERSHIP_H
#define AGENT_RECORDER_MEMBERSHIP_H

#include "proto/spool.h"

#define MAX_OPEN_COMPILATIONS 256

/* A handle keeps its lane, and its place in it, from one compilation to the next. */
struct ringside_compilation {
    _Alignas(CACHE_LINE) uint32_t busy;
    int error;                     /* why this compilation is dropped, or 0 */
    struct membership *membership; /* NULL in a forked child, where the handle does nothing */
    struct spool_lane *lane;
    uint8_t *at; /* NULL before the lane's first chunk */
    uint8_t *end;
    uint32_t chunk;
    uint32_t spare_chunks; /* linked after `chunk` */
    uint64_t written;
    uint64_t began_at; /* what `written` was */
};

/* A fork wipes it. It is never unmapped, since threads look at it with no lock. */
struct membership {
    uint32_t is_open; /* compilations may begin */
    uint32_t number;
    uint32_t chunk_count;
    struct spool *spool; /* stays mapped while a handle is busy */
    struct ringside_compilation handles[MAX_OPEN_COMPILATIONS];
};

/* Any thread, with no lock. */

/* Returns a busy handle; or NULL, and sets `*error`. A compilation that finds no handle free is counted. */
struct ringside_compilation *membership_take_handle(int *error);
void membership_return_handle(struct ringside_compilation *handle);

/* With the agent's lock. */

/* Joins the spool that the server sent, or writes into it why not. */
void membership_follow_server(int spool_fd);

/* Leaves it again. A collection that the environment named goes on. */
void membership_forget_server(void);

/* The child joins its parent's collection when it first compiles. */
void membership_continue_in_child(void);

#endif
