/* Finding a process's .NET diagnostics socket, and getting its runtime to write a perf map. */
#ifndef SERVER_ATTACH_DOTNET_DISCOVERY_H
#define SERVER_ATTACH_DOTNET_DISCOVERY_H

#include "server/attach/dotnet/commands.h"
#include "server/processes/target.h"

/* False if it has none. Else the caller closes `port->file`. */
bool dotnet_port_find(struct dotnet_port *port, const struct target *target);

/* Asks for a perf map, unless there is one, or it would overwrite a file. Returns its path, to be freed, or NULL. */
char *dotnet_perf_map_request(const struct dotnet_port *port, const struct target *target);

/* Takes that map's name away. The runtime goes on writing, and the file is gone when the process is. */
void dotnet_perf_map_remove(const struct target *target, const char *path);

#endif
