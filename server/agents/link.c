#include "server/agents/link.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "proto/atomics.h"
#include "proto/packet.h"
#include "server/agents/drain.h"
#include "server/agents/requests.h"
#include "server/agents/room.h"
#include "server/agents/too_new.h"
#include "server/attach/attachment.h"
#include "server/base/files.h"
#include "server/base/limit_table.h"
#include "server/base/log.h"
#include "server/base/state_lock.h"
#include "server/pgo/region.h"
#include "server/processes/code_refresh.h"
#include "server/processes/native_refresh.h"
#include "server/sessions/expiry.h"
#include "server/sessions/intake.h"

/* A live process whose socket closes has either called exec, or closed the agent's descriptors and will be back. */
#define RETURN_WAIT (500 * MILLISECOND)

/* An agent that chatters must not keep the loop from the others. */
#define MESSAGES_PER_TURN 64
#define MESSAGES_AFTER_EXIT 4096 /* more than a socket holds */

#define REMEMBERED_OUTCASTS 256

static struct link_list links;
static size_t link_count;
static size_t stranger_count; /* of links that have yet to say hello */
static uv_async_t *fault_signal;

/* Agents that were cut off. They would bring the same memory back at once, again and again. */
static uint64_t outcasts[REMEMBERED_OUTCASTS][2];
static size_t outcast_count;

const struct link_list *links_all(void)
{
    return &links;
}

/* ---- The end ---- */

static void close_socket(struct link *link)
{
    if (link->socket < 0)
        return;
    drain_forget_socket(link);
    loop_discard(link->socket_poll);
    close(link->socket);
    link->socket = -1;
}

static void destroy(struct link *link)
{
    close_socket(link);
    drain_forget(link);
    loop_discard(link->exit_poll);
    loop_discard(link->timer);
    if (link->pidfd >= 0)
        close(link->pidfd);
    delivery_close(&link->delivery);
    LIST_REMOVE(link, entry);
    link_count--;
    stranger_count -= !link->delivery.process;
    free(link);
}

static void cast_out(const uint64_t instance[2])
{
    memcpy(outcasts[outcast_count++ % REMEMBERED_OUTCASTS], instance, sizeof outcasts[0]);
}

static bool has_exited(const struct link *link)
{
    return poll(&(struct pollfd){.fd = link->pidfd, .events = POLLIN}, 1, 0) == 1;
}

static void finish(struct link *link, bool writers_are_gone)
{
    struct delivery *delivery = &link->delivery;
    if (delivery->process) {
        delivery->annex.read_at = 0;
        delivery_pass(delivery, writers_are_gone);
        if (delivery->fault)
            cast_out(link->instance);
        delivery->process->outlived_its_agent = link->pidfd >= 0 && !has_exited(link);
        intake_exit(delivery->process, delivery->fault);
    }
    destroy(link);
}

static void on_timeout(uv_timer_t *timer)
{
    WITH_STATE_LOCK;
    finish(timer->data, true);
}

static bool read_messages(struct link *link, int limit);

static void finish_after_exit(struct link *link)
{
    if (link->socket < 0 || read_messages(link, MESSAGES_AFTER_EXIT))
        finish(link, true);
}

static void on_exit_seen(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    WITH_STATE_LOCK;
    finish_after_exit(poll->data);
}

static void on_fault(uv_async_t *signal)
{
    (void)signal;
    WITH_STATE_LOCK;
    for (struct link *link = LIST_FIRST(&links), *next; link; link = next) {
        next = LIST_NEXT(link, entry);
        if (link->delivery.fault)
            finish(link, false);
    }
}

void link_report_fault(void)
{
    uv_async_send(fault_signal);
}

/* Returns whether the link is still there. */
static bool on_socket_closed(struct link *link)
{
    if (!link->delivery.process || !link->exit_poll || load_ordered(&link->delivery.reader.memory.header->stopped)) {
        finish(link, true);
        return false;
    }
    close_socket(link);
    loop_start_timer(link->timer, on_timeout, RETURN_WAIT);
    return true;
}

/* ---- From the agent ---- */

static bool socket_has_closed(const struct link *link)
{
    struct pollfd probe = {.fd = link->socket, .events = POLLRDHUP};
    return link->socket < 0 || (poll(&probe, 1, 0) == 1 && (probe.revents & (POLLHUP | POLLRDHUP)));
}

/* Processes in different PID namespaces may have one pid. Since Linux 6.9 the inodes of their pidfds tell them apart.
 */
static bool may_be_same_process(int earlier_pidfd, int pidfd)
{
    struct stat earlier, later;
    return fstat(earlier_pidfd, &earlier) < 0 || fstat(pidfd, &later) < 0 || files_are_same(&earlier, &later);
}

/* Finds the link that the same agent had before. Ends those of the same pid that exec or a new start has replaced. */
static struct link *find_predecessor(const struct link *link, const struct hello *hello)
{
    struct link *predecessor = NULL;
    for (struct link *other = LIST_FIRST(&links), *next; other; other = next) {
        next = LIST_NEXT(other, entry);
        if (other->pid != hello->pid || other == link || !other->delivery.process)
            continue;
        if (memcmp(other->instance, hello->instance, sizeof hello->instance) == 0)
            predecessor = other;
        else if (has_exited(other))
            finish_after_exit(other); /* now: if this is its last start, it would take its records for orphans */
        else if (socket_has_closed(other) && may_be_same_process(other->pidfd, link->pidfd))
            finish(other, false);
    }
    return predecessor;
}

/* The process keeps its id, its schemas and its sessions. */
static void take_over(struct link *link, struct link *predecessor)
{
    struct delivery *old = &predecessor->delivery;
    delivery_pass(old, false);
    link->delivery.fault = old->fault;
    link->delivery.schema_bytes = old->schema_bytes;
    link->delivery.begun_spans = old->begun_spans;
    old->begun_spans = NULL;
    link->delivery.process = old->process;
    link->delivery.process->feed_context = link;
    destroy(predecessor);
}

/* 0 if it is in a PID namespace that the server cannot see into. */
static pid_t peer_of(int socket)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 ? peer.pid : 0;
}

static struct process_identity identity_in(struct hello *hello)
{
    hello->name[sizeof hello->name - 1] = hello->runtime[sizeof hello->runtime - 1] = '\0';
    hello->agent_version[sizeof hello->agent_version - 1] = hello->warnings[sizeof hello->warnings - 1] = '\0';
    return (struct process_identity){hello->pid, hello->name, hello->runtime, hello->agent_version};
}

static void admit(struct link *link, struct hello *hello)
{
    struct process_identity identity = identity_in(hello);
    struct process *process =
        intake_admit(&identity, &link_feed, link, hello->flags & HELLO_KEPT_RULES ? &hello->message.serial : NULL);
    process->state = hello->flags & HELLO_SUSPENDED ? PROCESS_SUSPENDED : PROCESS_RUNNING;
    process->buffer_bytes = shared_memory_event_bytes(&link->delivery.reader.memory);
    for (char *rest = hello->warnings, *line; (line = strsep(&rest, "\n")) && line[0];)
        process_warn(process, "%s", line);
    link->delivery.process = process;
    process->outer_pid = peer_of(link->socket);
    expiry_note_successor(process);
    attachment_join_agent(process);
}

static bool is_outcast(const struct hello *hello)
{
    for (size_t i = 0; i < MIN(outcast_count, REMEMBERED_OUTCASTS); i++)
        if (memcmp(outcasts[i], hello->instance, sizeof hello->instance) == 0)
            return true;
    return false;
}

static bool greet(struct link *link, struct hello *hello, size_t size, struct descriptors *descriptors)
{
    bool is_hello = size >= sizeof *hello && hello->message.type == MESSAGE_HELLO && hello->version > 0;
    if (is_hello && is_outcast(hello))
        return false;
    if (is_hello && hello->version > PROTOCOL_VERSION) {
        struct process_identity identity = identity_in(hello);
        too_new_report(link->socket, &identity, hello->version);
        cast_out(hello->instance);
        return false;
    }
    const char *fault = !is_hello ? "it did not begin with a hello"
                        : descriptors->count <= HELLO_MEMORY
                            ? "its memory did not arrive, as when the server is out of descriptors"
                            : NULL;
    link->pidfd = descriptors_take(descriptors, HELLO_PIDFD);
    struct link *predecessor = fault ? NULL : find_predecessor(link, hello);
    if (!fault && !predecessor && !agent_has_room(link_count - stranger_count))
        return false;
    if (!fault)
        fault = delivery_open(&link->delivery, descriptors->fds[HELLO_MEMORY], hello);
    if (fault) {
        log_warning("an agent is refused: %s", fault);
        return false;
    }
    memcpy(link->instance, hello->instance, sizeof link->instance);
    link->pid = hello->pid;
    link->exit_poll = link->pidfd < 0 ? NULL : loop_watch_fd(link->pidfd, UV_READABLE, on_exit_seen, link);
    uv_timer_stop(link->timer);
    if (predecessor)
        take_over(link, predecessor);
    else
        admit(link, hello);
    stranger_count--;

    /* Before any rule goes out, so that the losses found now can only be another server's. */
    struct process *process = link->delivery.process;
    link_catch_up(link);
    /* If the last link read this connection's rundown, or its memory was replaced, there must be another. */
    link->rundown_due = process->rundowns.running && (predecessor || !link->delivery.saw_rundown);
    if (predecessor && !link->delivery.saw_rundown)
        code_refresh_note_loss(process, process->code.latest_change);
    drain_watch(link);
    process->feed->send_rules(process);
    link_follow_modules(link);
    return true;
}

static void note_rules_applied(struct link *link, const struct rules_applied *applied)
{
    intake_rules_applied(link->delivery.process, applied->message.serial, applied->while_starting);
    if (link->delivery.process->counters.count > 0)
        link_catch_up(link);
}

static void note_threads_named(struct link *link, uint32_t serial)
{
    link->names_answered = serial;
    delivery_read_names(&link->delivery, false);
}

static void obey(struct link *link, struct message *message, size_t size, struct descriptors *descriptors)
{
    struct process *process = link->delivery.process;
    bool understood = size >= (message->type == MESSAGE_RULES_APPLIED ? sizeof(struct rules_applied) : sizeof *message);
    understood = understood && native_take_message(process, message, size, descriptors);
    if (!understood || message->type == MESSAGE_HELLO || message->type == 0 || message->type >= MESSAGE_RULES)
        link->delivery.fault = "it sent a message that makes no sense";
    else if (message->type == MESSAGE_RULES_APPLIED)
        note_rules_applied(link, (const struct rules_applied *)message);
    else if (message->type == MESSAGE_THREADS_NAMED)
        note_threads_named(link, message->serial);
    else if (message->type == MESSAGE_DOORBELL)
        drain_wake(link);
    else if (message->type == MESSAGE_PGO_MEMORY)
        pgo_region_replace(&process->pgo, descriptors->count ? descriptors->fds[0] : -1);
    else if (message->type == MESSAGE_RESUMED)
        process->state = PROCESS_RUNNING;
    else if (message->type == MESSAGE_CODE_COPIED)
        process->copies_done = message->serial;
}

/* Returns whether the link is still there. */
static bool read_messages(struct link *link, int limit)
{
    for (int turn = 0; turn < limit; turn++) {
        union {
            struct message message;
            struct hello hello;
            struct mapping_message mapping;
        } packet; /* the longest messages that are understood */
        struct descriptors descriptors;
        ssize_t size = packet_receive(link->socket, &packet, sizeof packet, &descriptors, MSG_DONTWAIT);
        if (size == -EAGAIN || size == -EINTR)
            break;
        /* An agent that exits with messages unread gives one reset, and then what it had sent. */
        if (size == -ECONNRESET)
            continue;
        bool accepted = true;
        if (size > 0 && link->delivery.process)
            obey(link, &packet.message, (size_t)size, &descriptors);
        else if (size > 0)
            accepted = greet(link, &packet.hello, (size_t)size, &descriptors);
        descriptors_close(&descriptors);
        if (size <= 0)
            return on_socket_closed(link);
        if (!accepted || link->delivery.fault) {
            finish(link, false);
            return false;
        }
    }
    if (link->delivery.process)
        link_send_due(link);
    return true;
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)events;
    /* libuv stops watching a socket that reports an error. */
    if (status < 0)
        uv_poll_start(poll, UV_READABLE, on_readable);
    WITH_STATE_LOCK;
    read_messages(poll->data, MESSAGES_PER_TURN);
    loop_announce_change();
}

void link_create(int socket)
{
    /* Only its hello tells an agent that returns from a new one. */
    if (stranger_count >= LIMIT_HELLOS_WITHOUT_ROOM && !agent_has_room(link_count)) {
        close(socket);
        return;
    }
    /* The default is too small for the largest set of rules on some systems. */
    setsockopt(socket, SOL_SOCKET, SO_SNDBUF, &(int){MESSAGE_MAX_BYTES}, sizeof(int));
    struct link *link = allocate_zeroed(sizeof *link);
    link->socket = socket;
    link->pidfd = -1;
    link->socket_poll = loop_watch_fd(socket, UV_READABLE, on_readable, link);
    link->timer = loop_create_timer(link);
    loop_start_timer(link->timer, on_timeout, LIMIT_HELLO_WAIT);
    LIST_INSERT_HEAD(&links, link, entry);
    link_count++;
    stranger_count++;
}

/* Greeting one may end others, so the search begins anew each time. The oldest goes first. */
void links_greet(void)
{
    for (struct link *oldest;; read_messages(oldest, MESSAGES_PER_TURN)) {
        oldest = NULL;
        size_t left = stranger_count;
        for (struct link *link = LIST_FIRST(&links); link && left > 0; link = LIST_NEXT(link, entry)) {
            left -= !link->delivery.process;
            if (!link->delivery.process && poll(&(struct pollfd){.fd = link->socket, .events = POLLIN}, 1, 0) == 1)
                oldest = link;
        }
        if (!oldest)
            return;
    }
}

void link_hear_out(struct process *process)
{
    struct link *link = LIST_FIRST(&links);
    while (link && link->delivery.process != process)
        link = LIST_NEXT(link, entry);
    if (link && link->socket >= 0) {
        read_messages(link, MESSAGES_AFTER_EXIT);
        loop_announce_change();
    }
}

void links_open(void)
{
    fault_signal = allocate(sizeof *fault_signal);
    uv_async_init(loop_get(), fault_signal, on_fault);
}

void links_close_all(void)
{
    while (!LIST_EMPTY(&links))
        finish(LIST_FIRST(&links), false);
    loop_discard(fault_signal);
}
