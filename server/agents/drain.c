#include "server/agents/drain.h"

#include <errno.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "proto/atomics.h"
#include "server/agents/requests.h"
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

/* Those that are asleep are looked at only when they ring and in the slow poll, so a pass does not pay for them. */
static struct link_list awake;
static ARRAY_OF(struct link *) by_socket;
static bool any_session; /* as of the last slow poll, or since */

static void set_awake(struct link *link, bool is_awake)
{
    if (is_awake && !link->is_awake)
        LIST_INSERT_HEAD(&awake, link, awake_entry);
    else if (!is_awake && link->is_awake)
        LIST_REMOVE(link, awake_entry);
    link->is_awake = is_awake;
}

static void drain_link(struct link *link, int64_t now, bool slow_poll_due)
{
    uint32_t *armed = &link->delivery.reader.memory.header->doorbell_armed;
    bool rang = link->wakefulness != LINK_POLLED && !load_ordered(armed);
    if (link->wakefulness == LINK_ASLEEP && !rang && !slow_poll_due)
        return;

    bool is_held = intake_holds_back(link->delivery.process);
    bool found = is_held || delivery_pass(&link->delivery, false);
    if (found && !is_held)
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

    if (link->wakefulness == LINK_POLLED)
        delivery_advance_coarse_clock(&link->delivery);
    else
        delivery_stop_coarse_clock(&link->delivery);

    if (now - link->reviewed_at >= REVIEW_PERIOD) {
        link->reviewed_at = now;
        if (chunk_reader_mark_idle(&link->delivery.reader))
            link_send_reclaim(link);
    }
}

static void wake_due_links(const struct epoll_event *events, int count, bool slow_poll_due)
{
    for (int i = 0; i < count; i++)
        if ((size_t)events[i].data.fd < by_socket.count && by_socket.items[events[i].data.fd])
            set_awake(by_socket.items[events[i].data.fd], true);
    if (!slow_poll_due)
        return;
    any_session = false;
    struct link *link;
    LIST_FOREACH (link, links_all(), entry)
        set_awake(link, link->delivery.process != NULL);
}

/* Returns how long to sleep, in milliseconds. */
static int drain_all(const struct epoll_event *events, int count, bool slow_poll_due)
{
    int64_t began = time_now(CLOCK_MONOTONIC);
    WITH_STATE_LOCK;
    wake_due_links(events, count, slow_poll_due);
    for (struct link *link = LIST_FIRST(&awake), *next; link; link = next) {
        next = LIST_NEXT(link, awake_entry);
        drain_link(link, began, slow_poll_due);
        set_awake(link, link->wakefulness != LINK_ASLEEP);
        any_session |= intake_has_sessions(link->delivery.process);
    }
    bool behind = time_now(CLOCK_MONOTONIC) - began >= POLL_MS * MILLISECOND;
    return !LIST_EMPTY(&awake) ? (behind ? 0 : POLL_MS) : any_session ? SLOW_POLL_MS : FOREVER;
}

static void *run(void *unused)
{
    (void)unused;
    pthread_setname_np(pthread_self(), "drain");
    struct epoll_event events[64];
    int count = 0;
    for (int64_t slow_poll_at = 0; !load_acquire(&stopping);) {
        int64_t now = time_now(CLOCK_MONOTONIC);
        bool slow_poll_due = now >= slow_poll_at;
        if (slow_poll_due)
            slow_poll_at = now + SLOW_POLL_MS * MILLISECOND;
        count = epoll_wait(epoll, events, COUNT_OF(events), drain_all(events, count, slow_poll_due));
    }
    return NULL;
}

/* Edge-triggered, so that this thread never has to read what woke it. It ends with the descriptor. */
static void watch(int fd)
{
    epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN | EPOLLET, .data.fd = fd});
}

void drain_watch(struct link *link)
{
    while (by_socket.count <= (size_t)link->socket)
        ARRAY_APPEND(&by_socket, NULL);
    by_socket.items[link->socket] = link;
    watch(link->socket);
}

void drain_wake(struct link *link)
{
    /* While any link is awake, the thread is about to look anyway. */
    bool may_sleep = LIST_EMPTY(&awake);
    set_awake(link, true);
    if (may_sleep)
        eventfd_write(wake_fd, 1);
}

void drain_forget_socket(const struct link *link)
{
    if ((size_t)link->socket < by_socket.count)
        by_socket.items[link->socket] = NULL;
}

void drain_forget(struct link *link)
{
    set_awake(link, false);
}

bool drain_start(struct error *error)
{
    epoll = epoll_create1(EPOLL_CLOEXEC);
    wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    int failure = epoll < 0 || wake_fd < 0 ? errno : 0;
    watch(wake_fd);
    if (!failure)
        failure = pthread_create(&thread, NULL, run, NULL);
    return !failure || fail(error, ERROR_SYSTEM, "cannot start the drain thread: %s", strerror(failure));
}

void drain_stop(void)
{
    store_release(&stopping, true);
    eventfd_write(wake_fd, 1);
    pthread_join(thread, NULL);
}
