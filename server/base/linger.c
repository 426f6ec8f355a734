#include "server/base/linger.h"

#include <fcntl.h>
#include <unistd.h>

#include "server/base/allocate.h"
#include "server/base/loop.h"

#define LINGER (5 * SECOND)
#define MAX_LINGERING 64

struct lingering {
    int fd;
    uv_poll_t *poll;
    uv_timer_t *timer;
};

static size_t lingering_count;

static void stop_lingering(struct lingering *lingering)
{
    loop_discard(lingering->poll);
    loop_discard(lingering->timer);
    close(lingering->fd);
    free(lingering);
    lingering_count--;
}

static void drop_bytes(uv_poll_t *poll, int status, int events)
{
    (void)events;
    struct lingering *lingering = poll->data;
    char bytes[64 * KIB];
    if (status < 0 || read(lingering->fd, bytes, sizeof bytes) <= 0)
        stop_lingering(lingering);
}

static void linger_timeout(uv_timer_t *timer)
{
    stop_lingering(timer->data);
}

void linger(int socket)
{
    int copy = lingering_count < MAX_LINGERING ? fcntl(socket, F_DUPFD_CLOEXEC, 0) : -1;
    if (copy < 0)
        return;
    struct lingering *lingering = allocate(sizeof *lingering);
    *lingering =
        (struct lingering){copy, loop_watch_fd(copy, UV_READABLE, drop_bytes, lingering), loop_create_timer(lingering)};
    loop_start_timer(lingering->timer, linger_timeout, LINGER);
    lingering_count++;
}
