#include "server/cli/token_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "server/base/allocate.h"
#include "server/base/files.h"
#include "server/base/ids.h"
#include "server/base/paths.h"
#include "server/http/tokens.h"

#define TOKEN_LENGTH 32 /* 160 bits */

/* Readers see all of it or nothing. Unless `replace`, a file that another server has just made is kept. */
static bool write_token(const char *path, const char *token, bool replace, struct error *error)
{
    AUTO_FREE char *draft = format_string("%s.XXXXXX", path);
    int fd = mkostemp(draft, O_CLOEXEC);
    bool written = fd >= 0 && dprintf(fd, "%s\n", token) > 0 &&
                   (replace ? rename(draft, path) == 0 : link(draft, path) == 0 || errno == EEXIST);
    if (!written)
        error_set(error, ERROR_SYSTEM, "cannot write %s: %s", path, strerror(errno));
    if (fd >= 0) {
        unlink(draft);
        close(fd);
    }
    return written;
}

static char *stored_path(const char *data_dir)
{
    AUTO_FREE char *fallback = data_dir ? NULL : paths_default_data_dir();
    return data_dir || fallback ? format_string("%s/token", data_dir ? data_dir : fallback)
                                : paths_runtime_file("token");
}

static char *published_path(unsigned port)
{
    AUTO_FREE char *name = format_string("token-%u", port);
    return paths_runtime_file(name);
}

char *token_load_or_create(const char *data_dir, struct error *error)
{
    AUTO_FREE char *path = stored_path(data_dir), *in_runtime_folder = paths_runtime_file("token");
    if (strcmp(path, in_runtime_folder) == 0 && !files_make_private_parent(path, error))
        return NULL;
    char *token = token_read_first(path, error);
    if (token || error->kind != ERROR_NOT_FOUND)
        return token;
    char fresh[TOKEN_LENGTH + 1];
    random_text(fresh, TOKEN_LENGTH);
    if (files_make_parents(path, 0700, error) && write_token(path, fresh, false, error))
        return token_read_first(path, error);
    AUTO_FREE char *cause = copy_string(error->detail);
    error_set(error, ERROR_SYSTEM, "%.400s; give a --data-dir that can be written, or set RINGSIDE_TOKEN", cause);
    return NULL;
}

char *token_find(const char *data_dir, unsigned port, struct error *error)
{
    const char *given = getenv("RINGSIDE_TOKEN");
    if (given && given[0])
        return token_check("RINGSIDE_TOKEN", given, error) ? copy_string(given) : NULL;
    AUTO_FREE char *published = published_path(port), *stored = stored_path(data_dir);
    char *token = data_dir ? NULL : token_read_first(published, error);
    if (!token)
        token = token_read_first(stored, error);
    if (!token && error->kind == ERROR_NOT_FOUND)
        error_set(error, ERROR_NOT_FOUND,
                  "there is no token in %s; start `ringside serve`, give its --data-dir, or set RINGSIDE_TOKEN",
                  stored);
    return token;
}

/* A convenience only, so a failure is no error. */
void token_publish(const char *token, unsigned port)
{
    AUTO_FREE char *path = published_path(port);
    struct error ignored;
    if (files_make_private_parent(path, &ignored))
        write_token(path, token, true, &ignored);
}

void token_withdraw(unsigned port)
{
    AUTO_FREE char *path = published_path(port);
    unlink(path);
}
