/*
 * A process of its own between .NET runtimes and the server. A runtime whose reader stalls cannot exit, and during a
 * rundown cannot compile; and it never notices that the reader of a quiet session has died. So the relay keeps reading
 * while the server is stopped, and ends the sessions that the server has left or fallen too far behind on.
 */
#ifndef SERVER_ATTACH_DOTNET_RELAY_H
#define SERVER_ATTACH_DOTNET_RELAY_H

#include "server/attach/dotnet/commands.h"

/* The argument with which the program is the relay. Its standard input is then a socket to the server. */
#define RELAY_COMMAND "dotnet-relay"

/* In each packet to the relay, with the port's pid as its bytes. */
enum relay_descriptor {
    RELAY_RUNTIME,
    RELAY_SERVER,
    RELAY_PORT,
    RELAY_DESCRIPTORS,
};

/* Takes the connection, and returns a socket that gives the same bytes; or -1, with errno. For the loop's thread. */
int relay_connection(const struct dotnet_port *port, int connection);

/* Lets the relay end. */
void relay_close(void);

int relay_main(void);

#endif
