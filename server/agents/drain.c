#include "server/agents/drain.h"

#include <errno.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "proto/atomics.h"
#include "server/agents/link.h"
#include "server/base/state_lock.h"
#include "server/sessions/intake.h"

#define POLL_MS 1
#define FOREVER (-1)

/* While a session runs, in case a doorbell was missed or the host has closed the agent's socket. */
#define SLOW_POLL_MS 250

/* Ringing costs the host a system call, so the doorbell is armed only after this much quiet. */
#define QUIET_BEFORE_SLEEP (20 * MILLISECOND)
#define REVIEW_PERIOD (3 * MILLISECOND)

static pthread_t thread;
static int epoll = -1, wake_fd = -1;
static bool stopping;

static void drain_link(struct link *link, int64_t now, bool slow_poll_due)
{
    uint32_t *armed = &link->delivery.reader.memory.header->doorbell_armed;
    bool rang = link->wakefulness != LINK_POLLED && !load_ordered(armed);
    if (link->wakefulness == LINK_ASLEEP && !rang && !slow_poll_due)
        return;

    bool found = delivery_pass(&link->delivery, false);
    if (found)
        loop_announce_change();
    if (link->delivery.fault)
        link_report_fault();
    link_send_due(link);
    if (found || rang || link->active_at == 0) {
        link->active_at = now;
        link->wakefulness = LINK_POLLED;
        if (load_relaxed(armed))
            store_relaxed(armed, 0);
    } else if (link->wakefulness != LINK_POLLED) {
        link->wakefulness = LINK_ASLEEP;
    } else if (now - link->active_at > QUIET_BEFORE_SLEEP) {
        store_ordered(armed, 1);
        link->wakefulness = LINK_DOZING;
    }

    if (now - link->reviewed_at >= REVIEW_PERIOD) {
        link->reviewed_at = now;
        if (chunk_reader_mark_idle(&link->delivery.reader))
            link_send_reclaim(link);
    }
}

/* Returns how long to sleep, in milliseconds. */
static int drain_all(bool slow_poll_due)
{
    int64_t began = time_now(CLOCK_MONOTONIC);
    bool any_polled = false, any_session = false;
    WITH_STATE_LOCK;
    struct link *link;
    LIST_FOREACH (link, links_all(), entry) {
        if (!link->delivery.process)
            continue;
        drain_link(link, began, slow_poll_due);
        any_polled |= link->wakefulness != LINK_ASLEEP;
        any_session |= intake_has_sessions(link->delivery.process);
    }
    bool behind = time_now(CLOCK_MONOTONIC) - began >= POLL_MS * MILLISECOND;
    return any_polled ? (behind ? 0 : POLL_MS) : any_session ? SLOW_POLL_MS : FOREVER;
}

static void *run(void *unused)
{
    (void)unused;
    pthread_setname_np(pthread_self(), "drain");
    for (int64_t slow_poll_at = 0; !load_acquire(&stopping);) {
        int64_t now = time_now(CLOCK_MONOTONIC);
        bool slow_poll_due = now >= slow_poll_at;
        if (slow_poll_due)
            slow_poll_at = now + SLOW_POLL_MS * MILLISECOND;
        struct epoll_event events[64];
        epoll_wait(epoll, events, COUNT_OF(events), drain_all(slow_poll_due));
    }
    return NULL;
}

/* Edge-triggered, so that this thread never has to read what woke it. */
void drain_watch_socket(int socket)
{
    epoll_ctl(epoll, EPOLL_CTL_ADD, socket, &(struct epoll_event){.events = EPOLLIN | EPOLLET});
}

void drain_wake(void)
{
    eventfd_write(wake_fd, 1);
}

bool drain_start(struct error *error)
{
    epoll = epoll_create1(EPOLL_CLOEXEC);
    wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    int failure = epoll < 0 || wake_fd < 0 ? errno : 0;
    drain_watch_socket(wake_fd);
    if (!failure)
        failure = pthread_create(&thread, NULL, run, NULL);
    return !failure || fail(error, ERROR_SYSTEM, "cannot start the drain thread: %s", strerror(failure));
}

void drain_stop(void)
{
    store_release(&stopping, true);
    drain_wake();
    pthread_join(thread, NULL);
}
