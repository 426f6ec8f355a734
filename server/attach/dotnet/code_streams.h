/*
 * The EventPipe sessions that keep a .NET process's code map. For the loop's thread, with the state lock.
 *
 * A session writes what it holds ten times a second, and otherwise only when it stops. So to be sure of having every
 * change, the live session is replaced by a new one. A second session has no events, and stands by to give a rundown
 * when it is stopped, or when the process exits.
 */
#ifndef SERVER_ATTACH_DOTNET_CODE_STREAMS_H
#define SERVER_ATTACH_DOTNET_CODE_STREAMS_H

#include "server/attach/dotnet/code.h"
#include "server/attach/dotnet/stream.h"

struct code_streams {
    struct dotnet_code code;
    const struct dotnet_port *port;
    uv_async_t *signal;
    uv_timer_t *timer;
    bool port_is_gone; /* its owner sets this when the process has ended */

    struct dotnet_stream *live;
    struct dotnet_stream *standby;
    struct dotnet_stream *ending; /* the former of either, during a refresh */
    enum {
        REFRESH_NONE,
        REFRESH_FLUSHING,
        REFRESH_LISTING,
        REFRESH_APPLYING,
    } step;
    int64_t fresh_until; /* this refresh brings every change before this time */
    int64_t listed_at;   /* when its rundown was asked for; 0 if it has none */
    bool is_healing;
    bool is_fresh_start;
    int64_t clock_offset;
    unsigned failures; /* in a row */
    int64_t retry_at;
};

void code_streams_open(struct code_streams *streams, struct process *process, const struct dotnet_port *port,
                       uv_async_t *signal);
void code_streams_close(struct code_streams *streams);

/* Does what is due. True if `refresh` is asked for, and the map now has all from before it was first asked for. */
bool code_streams_advance(struct code_streams *streams, bool refresh);

/* The runtime has yet to run anything, so there is nothing to list. */
void code_streams_note_fresh_start(struct code_streams *streams);

/* Whether the runtime has answered, for better or worse. */
bool code_streams_have_started(const struct code_streams *streams);

/* Whether nothing more can come, and all that came is applied. */
bool code_streams_have_ended(const struct code_streams *streams);

/* Whether no change is known to be missing that a rundown could bring. */
bool code_streams_are_whole(const struct code_streams *streams);

#endif
