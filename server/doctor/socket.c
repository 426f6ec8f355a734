/* Whether a host's settings, mounts and user lead it to the server's socket. */
#include <errno.h>
#include <limits.h>
#include <linux/capability.h>
#include <stdio.h>
#include <unistd.h>

#include "proto/agent_variables.h"
#include "server/doctor/examination.h"

#define MAY_SEARCH 1
#define MAY_WRITE 2

static bool holds_lock(const struct subject *subject, const char *lock_path)
{
    struct stat held, named;
    int fd = target_find_held(&subject->target, basename(lock_path));
    if (fd < 0)
        return false;
    bool holds =
        fstat(fd, &held) == 0 && subject_stat(subject, lock_path, &named) == 0 && files_are_same(&held, &named);
    close(fd);
    return holds;
}

/*
 * A server keeps a lock on the file beside its socket, and the kernel lists who has locks. Servers in two containers
 * may give one path; then neither is taken for the one that answered.
 */
static pid_t find_server(const char *socket)
{
    AUTO_FREE char *lock_path = format_string("%s.lock", socket);
    FILE *locks = fopen("/proc/locks", "re");
    pid_t found = 0;
    for (char line[256]; locks && fgets(line, sizeof line, locks);) {
        const char *mode = strstr(line, " FLOCK ") ? strstr(line, " WRITE ") : NULL;
        pid_t pid = mode ? (pid_t)strtol(mode + strlen(" WRITE "), NULL, 10) : 0;
        struct subject holder = {0};
        struct error error;
        if (pid > 0 && pid != found && subject_open(&holder, pid, &error) && holds_lock(&holder, lock_path))
            found = found ? -1 : pid;
        subject_close(&holder);
    }
    if (locks)
        fclose(locks);
    return MAX(found, 0);
}

void locate_server(struct examination *examination)
{
    struct error error;
    pid_t pid = find_server(examination->socket);
    if (pid && subject_open(&examination->server, pid, &error))
        examination->sees_socket =
            subject_stat(&examination->server, examination->socket, &examination->socket_file) == 0;
    else
        examination->sees_socket = stat(examination->socket, &examination->socket_file) == 0;
}

/* A user's number as the host knows it, or -1 if its user namespace has none for that user. */
static long inner_uid(const struct subject *host, uid_t uid)
{
    if (subject_shares_namespace(host, "user"))
        return uid;
    AUTO_BUFFER text = {0};
    target_read(&host->target, "uid_map", &text);
    for (char *at = text.bytes;;) {
        long inner = strtol(at, &at, 10), outer = strtol(at, &at, 10), count = strtol(at, &at, 10);
        if (count == 0)
            return -1;
        if (uid >= outer && uid - outer < count)
            return inner + uid - outer;
    }
}

/* As the agent chooses it. */
static char *socket_of_host(const struct subject *host, bool *is_default)
{
    AUTO_FREE char *given = target_variable(&host->target, "RINGSIDE_SOCKET");
    char path[PATH_MAX] = "";
    *is_default = !given;
    if (!given) {
        AUTO_FREE char *folder = target_variable(&host->target, "XDG_RUNTIME_DIR");
        socket_path_default_for(folder, (unsigned)inner_uid(host, host->target.uid), path);
        return copy_string(path);
    }
    bool has_folder = readlinkat(host->target.folder, "cwd", path, sizeof path - 1) > 0;
    struct sockaddr_un address;
    return copy_string(variable_socket(given, has_folder ? path : NULL, &address) ? address.sun_path : given);
}

static bool is_in_group(const struct subject *host, gid_t group)
{
    if (target_last_number(host->status.bytes, "\nGid:", (gid_t)-1) == group)
        return true;
    char *at = strstr(host->status.bytes, "\nGroups:"), *end;
    for (at = at ? at + strlen("\nGroups:") : NULL; at; at = end == at ? NULL : end)
        if (strtoul(at, &end, 10) == group && end != at)
            return true;
    return false;
}

static bool may(const struct subject *host, const struct stat *file, unsigned right)
{
    unsigned shift = file->st_uid == host->target.uid ? 6 : is_in_group(host, file->st_gid) ? 3 : 0;
    return (file->st_mode >> shift & right) || subject_has_capability(host, CAP_DAC_OVERRIDE);
}

static bool check_modes(struct examination *examination, const char *path)
{
    const struct subject *host = &examination->host;
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        AUTO_FREE char *part = format_string("%.*s", (int)(end - path), path);
        struct stat file;
        if (subject_stat(host, part, &file) != 0 || may(host, &file, *end ? MAY_SEARCH : MAY_WRITE))
            continue;
        add_finding(examination, "permission", SEVERITY_PROBLEM,
                    "it runs as uid %u, which may not %s %s (owner %u, group %u, mode %04o)", host->target.uid,
                    *end ? "enter the folder" : "write to the socket", part, file.st_uid, file.st_gid,
                    file.st_mode & 07777);
        add_remedy(examination, "give that user %s permission on it, or give the server a --socket that both can reach",
                   *end ? "search (x)" : "write");
        return false;
    }
    return true;
}

static bool check_trust(struct examination *examination, bool is_default)
{
    const struct subject *host = &examination->host;
    AUTO_FREE char *trusted = target_variable(&host->target, "RINGSIDE_SERVER_UID");
    uid_t owner = examination->socket_file.st_uid, trusted_uid;
    variable_uid(trusted, &trusted_uid);
    long seen_as = inner_uid(host, owner);
    if ((!is_default && !trusted) || seen_as == 0 || owner == host->target.uid || seen_as == trusted_uid)
        return true;
    add_finding(examination, "user", SEVERITY_PROBLEM, "it runs as uid %u, and its agent trusts no server of uid %u",
                host->target.uid, owner);
    add_remedy(examination, "run both as one user, or start it with RINGSIDE_SERVER_UID set to the server's uid");
    return false;
}

static void explain_other_socket(struct examination *examination, const char *path, bool is_default)
{
    const struct subject *host = &examination->host;
    struct stat file;
    bool could_reach =
        subject_stat(host, examination->socket, &file) == 0 && files_are_same(&file, &examination->socket_file);
    if (!could_reach) {
        add_finding(examination, "mount_namespace", SEVERITY_PROBLEM,
                    "it has other mounts or another root than the server: it looks at %s, and does not see the "
                    "server's socket at %s",
                    path, examination->socket);
        add_remedy(examination,
                   "mount the socket's folder, not the file, into its container, and set RINGSIDE_SOCKET "
                   "to the socket's path there; or use `ringside attach %d`",
                   host->target.pid);
    } else if (is_default && examination->socket_file.st_uid != host->target.uid) {
        add_finding(examination, "user", SEVERITY_PROBLEM,
                    "it runs as uid %u and looks at that user's %s, but the server is of uid %u and listens at %s",
                    host->target.uid, path, examination->socket_file.st_uid, examination->socket);
        add_remedy(examination, "run both as one user, or give both a RINGSIDE_SOCKET in a folder that both can reach");
    } else {
        add_finding(examination, "socket_path", SEVERITY_PROBLEM, "it looks at %s (%s), but the server listens at %s",
                    path, is_default ? "its default" : "its RINGSIDE_SOCKET", examination->socket);
        add_remedy(examination, "start it with RINGSIDE_SOCKET=%s, or start a server with --socket %s",
                   examination->socket, path);
    }
}

bool check_socket(struct examination *examination)
{
    bool is_default;
    AUTO_FREE char *path = socket_of_host(&examination->host, &is_default);
    struct stat file;
    if (!examination->sees_socket) {
        add_finding(examination, "socket_path", SEVERITY_NOTE,
                    "it looks for a server at %s; this command sees no server's socket to compare that with", path);
        return true;
    }
    int code = subject_stat(&examination->host, path, &file);
    if (!code && files_are_same(&file, &examination->socket_file))
        return check_modes(examination, path) && check_trust(examination, is_default);
    if (code != EACCES || check_modes(examination, path))
        explain_other_socket(examination, path, is_default);
    return false;
}
