/* Where an agent and a server meet when nobody tells them. */
#ifndef PROTO_SOCKET_PATH_H
#define PROTO_SOCKET_PATH_H

#include <sys/un.h>

#include "proto/basics.h"

#define SOCKET_PATH_BYTES sizeof(((struct sockaddr_un *)0)->sun_path)

/* $XDG_RUNTIME_DIR/ringside/agent.sock, else /tmp/ringside-$UID/agent.sock. */
void socket_path_default(char path[SOCKET_PATH_BYTES]);

/* The same for another process. `folder` is its XDG_RUNTIME_DIR, or NULL. */
void socket_path_default_for(const char *folder, unsigned uid, char path[SOCKET_PATH_BYTES]);

/* False if the path is too long. */
bool socket_address_of(const char *path, struct sockaddr_un *address);

#endif
