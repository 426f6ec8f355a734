/* The processes, event types and thread names that a file's records refer to by number. Any one thread at a time. */
#ifndef SERVER_RECORDINGS_FORMAT_DEFINITIONS_H
#define SERVER_RECORDINGS_FORMAT_DEFINITIONS_H

#include "server/base/buffer.h"
#include "server/processes/event_type.h"

/* Processes and types are numbered from 0, and below this. */
#define DEFINITIONS_MAX_NUMBER (1 << 20)

void definitions_write_process(struct buffer *body, uint32_t number, const struct origin *origin);
void definitions_write_type(struct buffer *body, uint32_t number, uint32_t process, const struct event_type *type);
void definitions_write_thread(struct buffer *body, uint32_t process, const struct thread_name *name);

/* One file's, by number, each with a reference. Where a definition was lost there is a NULL. */
struct definitions {
    ARRAY_OF(struct origin *) origins;
    ARRAY_OF(struct event_type *) types;
};

void definitions_free(struct definitions *definitions);

/* Shared while a recording's files are read, so that a process or type that several define is one object. */
struct definition_pool {
    void *origins; /* tsearch trees, with no references */
    void *types;
    uint32_t type_count;
    int64_t budget; /* bytes of memory that may yet be taken; below 0, nothing more is read */
};

void definition_pool_free(struct definition_pool *pool);

/* False if any of them makes no sense. The others are taken all the same. */
bool definitions_read(struct definitions *definitions, struct definition_pool *pool, const struct buffer *body);

#endif
