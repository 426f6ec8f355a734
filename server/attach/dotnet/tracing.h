/* An EventPipe session for each of a process's sessions that wants one. For the loop's thread, with the state lock. */
#ifndef SERVER_ATTACH_DOTNET_TRACING_H
#define SERVER_ATTACH_DOTNET_TRACING_H

#include "server/attach/dotnet/stream.h"
#include "server/processes/process.h"

/* Set the first three, and leave the rest zero. */
struct dotnet_tracing {
    struct process *process;
    const struct dotnet_port *port;
    uv_async_t *signal;
    bool port_is_gone; /* its owner sets this when the process has ended */
    LIST_HEAD(, trace) traces;
};

/* Starts and stops streams to suit the sessions. True once all that should run do, and the others have ended. */
bool dotnet_tracing_advance(struct dotnet_tracing *tracing);

/* Whether nothing more can come. */
bool dotnet_tracing_has_ended(const struct dotnet_tracing *tracing);

void dotnet_tracing_clear(struct dotnet_tracing *tracing);

#endif
