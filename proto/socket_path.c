#include "proto/socket_path.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

void socket_path_default(char path[SOCKET_PATH_BYTES])
{
    socket_path_default_for(secure_getenv("XDG_RUNTIME_DIR"), geteuid(), path);
}

void socket_path_default_for(const char *folder, unsigned uid, char path[SOCKET_PATH_BYTES])
{
    if (folder && folder[0] == '/' &&
        (size_t)snprintf(path, SOCKET_PATH_BYTES, "%s/ringside/agent.sock", folder) < SOCKET_PATH_BYTES)
        return;
    snprintf(path, SOCKET_PATH_BYTES, "/tmp/ringside-%u/agent.sock", uid);
}

bool socket_address_of(const char *path, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    size_t length = strlen(path);
    if (length >= SOCKET_PATH_BYTES)
        return false;
    memcpy(address->sun_path, path, length);
    return true;
}
