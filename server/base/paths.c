#include "server/base/paths.h"

#include <libgen.h>

#include "proto/socket_path.h"
#include "server/base/allocate.h"

char *paths_find_companion(const char *file_name)
{
    /* The tree may have been moved since it was configured, so its own place comes first. */
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    AUTO_FREE char *beside = program ? format_string("%s/../lib/ringside/%s", dirname(program), file_name) : NULL;
    AUTO_FREE char *configured = format_string("%s/%s", PKGLIBDIR, file_name);
    char *found = beside ? realpath(beside, NULL) : NULL;
    return found ? found : realpath(configured, NULL);
}

char *paths_default_data_dir(void)
{
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    if (state && state[0] == '/')
        return format_string("%s/ringside", state);
    return home && home[0] == '/' ? format_string("%s/.local/state/ringside", home) : NULL;
}

char *paths_runtime_file(const char *file_name)
{
    char socket[SOCKET_PATH_BYTES];
    socket_path_default(socket);
    return format_string("%s/%s", dirname(socket), file_name);
}
