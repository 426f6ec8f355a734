#include "server/agents/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/socket_path.h"
#include "server/agents/drain.h"
#include "server/agents/link.h"
#include "server/agents/users.h"
#include "server/base/files.h"
#include "server/base/state_lock.h"

#define PAUSE_WITHOUT_DESCRIPTORS (100 * MILLISECOND)

static char *socket_path;
static struct stat socket_file;
static int listener = -1, lock_fd = -1;
static uv_poll_t *listener_poll;
static uv_timer_t *pause_timer;

static void on_connection(uv_poll_t *poll, int status, int events)
{
    (void)poll, (void)status, (void)events;
    agent_listener_poll();
}

static void listen_again(uv_timer_t *timer)
{
    (void)timer;
    uv_poll_start(listener_poll, UV_READABLE, on_connection);
}

void agent_listener_poll(void)
{
    WITH_STATE_LOCK;
    for (int socket; (socket = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0;)
        if (agent_users_admit(socket))
            link_create(socket);
        else
            close(socket);
    /* The connection stays in the queue, and would wake the loop without end. */
    if (errno == EMFILE || errno == ENFILE) {
        uv_poll_stop(listener_poll);
        loop_start_timer(pause_timer, listen_again, PAUSE_WITHOUT_DESCRIPTORS);
    }
    links_greet();
}

/* The file is never removed: another server may have opened it already, and must lock the same one. */
static bool take_lock(const char *path, struct error *error)
{
    AUTO_FREE char *lock_path = format_string("%s.lock", path);
    lock_fd = open(lock_path, O_RDONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0644);
    if (lock_fd < 0)
        return fail(error, ERROR_SYSTEM, "cannot open %s: %s", lock_path, strerror(errno));
    return flock(lock_fd, LOCK_EX | LOCK_NB) == 0 ||
           fail(error, ERROR_CONFLICT,
                "%s is already in use: another server is running on it; stop that one, or give another --socket", path);
}

bool agent_listener_open(const char *path, struct error *error)
{
    char default_path[SOCKET_PATH_BYTES];
    socket_path_default(default_path);
    bool is_default = !path;
    if (is_default)
        path = default_path;
    if (!(is_default ? files_make_private_parent(path, error) : files_make_parents(path, 0777, error)) ||
        !take_lock(path, error))
        return false;
    /* At a path that was given, its folder says who may connect. */
    listener = files_listen(path, SOCK_SEQPACKET, is_default ? 0600 : 0666, error);
    if (listener < 0)
        return false;
    socket_path = realpath(path, NULL);
    if (!socket_path)
        socket_path = copy_string(path);
    stat(socket_path, &socket_file);
    links_open();
    listener_poll = loop_watch_fd(listener, UV_READABLE, on_connection, NULL);
    pause_timer = loop_create_timer(NULL);
    return drain_start(error);
}

const char *agent_listener_path(void)
{
    return socket_path;
}

bool agent_listener_is_in_place(void)
{
    struct stat now;
    return stat(socket_path, &now) == 0 && files_are_same(&now, &socket_file);
}

void agent_listener_close(void)
{
    if (agent_listener_is_in_place())
        unlink(socket_path);
    loop_discard(listener_poll);
    loop_discard(pause_timer);
    close(listener);
    drain_stop();
    WITH_STATE_LOCK;
    links_close_all();
    close(lock_fd);
    free(socket_path);
}
