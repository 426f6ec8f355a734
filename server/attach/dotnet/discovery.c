#include "server/attach/dotnet/discovery.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/base/allocate.h"

/* Returns an O_PATH descriptor if the path leads to a file of that type which is the process's user's, or else -1. */
static int find_own(const struct target *target, const char *path, mode_t type)
{
    struct stat file;
    int found = target_find(target, path, 0);
    if (found < 0 || (fstat(found, &file) == 0 && (file.st_mode & S_IFMT) == type && file.st_uid == target->uid))
        return found;
    close(found);
    return -1;
}

bool dotnet_port_find(struct dotnet_port *port, const struct target *target)
{
    AUTO_FREE char *folder = target_variable(target, "TMPDIR");
    AUTO_FREE char *path = format_string("%s/dotnet-diagnostic-%u-%llu-socket", folder ? folder : "/tmp",
                                         target->inner_pid, (unsigned long long)target->start_ticks);
    *port = (struct dotnet_port){find_own(target, path, S_IFSOCK), target->pid};
    return port->file >= 0;
}

char *dotnet_perf_map_request(const struct dotnet_port *port, const struct target *target)
{
    AUTO_FREE char *folder = target_variable(target, "DOTNET_PerfMapJitDumpPath");
    char *path = format_string("%s/perf-%u.map", folder ? folder : "/tmp", target->inner_pid);
    int found = target_find_held(target, strrchr(path, '/') + 1);
    if (found < 0)
        found = target_find(target, path, 0);
    if (found < 0 && errno == ENOENT && dotnet_enable_perf_map(port))
        return path;
    if (found >= 0)
        close(found);
    free(path);
    return NULL;
}

void dotnet_perf_map_remove(const struct target *target, const char *path)
{
    const char *name = strrchr(path, '/') + 1;
    AUTO_FREE char *folder_path = format_string("%.*s", (int)(name - path), path);
    int file = find_own(target, path, S_IFREG);
    int folder = file < 0 ? -1 : target_find(target, folder_path, O_DIRECTORY);
    if (folder >= 0) {
        unlinkat(folder, name, 0);
        close(folder);
    }
    if (file >= 0)
        close(file);
}
