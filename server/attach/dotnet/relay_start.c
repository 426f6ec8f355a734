/* The server's side of the relay. */
#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/packet.h"
#include "server/attach/dotnet/relay.h"

static int control = -1;
static pid_t relay;

static int spawn_relay(int input)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    /* Out of reach of the terminal's Ctrl-Z and Ctrl-C. */
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    int code = posix_spawn(&relay, "/proc/self/exe", &actions, &attributes, (char *[]){"ringside", RELAY_COMMAND, NULL},
                           environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return -code;
}

static int start(void)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    int error = spawn_relay(ends[1]);
    close(ends[1]);
    if (error)
        close(ends[0]);
    else
        control = ends[0];
    return error;
}

static int hand_over(const struct dotnet_port *port, const struct descriptors *descriptors)
{
    int error = control < 0 ? start() : 0;
    return error ? error : packet_send(control, &port->pid, sizeof port->pid, descriptors);
}

int relay_connection(const struct dotnet_port *port, int connection)
{
    int ends[2] = {-1, -1};
    int error = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0 ? -errno : 0;
    if (!error) {
        struct descriptors descriptors = {{connection, ends[1], port->file}, RELAY_DESCRIPTORS};
        error = hand_over(port, &descriptors);
        if (error == -EPIPE || error == -ECONNRESET) {
            relay_close();
            waitpid(relay, NULL, 0); /* it has died */
            error = hand_over(port, &descriptors);
        }
        close(ends[1]);
        if (error)
            close(ends[0]);
    }
    close(connection);
    errno = -error;
    return error ? -1 : ends[0];
}

void relay_close(void)
{
    if (control >= 0)
        close(control);
    control = -1;
}
