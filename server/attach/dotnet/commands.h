/* Commands for a runtime's diagnostics socket, as dotnet/diagnostics specifies them in ipc-protocol.md. */
#ifndef SERVER_ATTACH_DOTNET_COMMANDS_H
#define SERVER_ATTACH_DOTNET_COMMANDS_H

#include "proto/rule.h"

#define DOTNET_REPLY_BYTES 28

struct dotnet_port {
    int file;  /* the socket, opened with O_PATH */
    pid_t pid; /* that must be the one listening */
};

struct dotnet_subscription {
    const struct rule *providers; /* whole names; level and keywords as EventPipe takes them */
    size_t provider_count;
    bool rundown; /* when it stops, the runtime lists its code */
};

/* Returns a connection, on which come a reply and then a nettrace stream; or -1, with errno. None of these waits. */
int dotnet_start_tracing(const struct dotnet_port *port, const struct dotnet_subscription *subscription);

/* The id of the EventPipe session, or 0 if the runtime refused. */
uint64_t dotnet_reply_session(const uint8_t reply[DOTNET_REPLY_BYTES]);

/* The runtime obeys commands in turn, so these are done once a later one is answered. */
bool dotnet_stop_tracing(const struct dotnet_port *port, uint64_t session);
bool dotnet_enable_perf_map(const struct dotnet_port *port);

#endif
