#include "server/agents/link.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "proto/atomics.h"
#include "proto/packet.h"
#include "server/agents/drain.h"
#include "server/attach/attachment.h"
#include "server/base/limits.h"
#include "server/base/state_lock.h"
#include "server/native/refresh.h"
#include "server/processes/code_refresh.h"
#include "server/sessions/intake.h"
#include "server/symbols/perf_export.h"

/* A live process whose socket closes has either called exec, or closed the agent's descriptors and will be back. */
#define RETURN_WAIT (500 * MILLISECOND)

/* An agent that chatters must not keep the loop from the others. */
#define MESSAGES_PER_TURN 64
#define MESSAGES_AFTER_EXIT 4096 /* more than a socket holds */

#define REMEMBERED_OUTCASTS 256

static struct link_list links;
static size_t link_count;
static uv_async_t *fault_signal;

/* Agents that were cut off. They would bring the same memory back at once, again and again. */
static uint64_t outcasts[REMEMBERED_OUTCASTS][2];
static size_t outcast_count;

const struct link_list *links_all(void)
{
    return &links;
}

/* ---- To the agent ---- */

static bool send_message(const struct link *link, enum message_type type, uint32_t serial)
{
    return packet_send(link->socket, &(struct message){type, serial}, sizeof(struct message), NULL) == 0;
}

static bool send_rules_now(const struct link *link)
{
    AUTO_BUFFER packet = {0};
    struct message message = {.type = MESSAGE_RULES};
    buffer_append(&packet, &message, sizeof message);
    message.serial = intake_write_rules(link->delivery.process, &packet);
    memcpy(packet.bytes, &message, sizeof message);
    return packet_send(link->socket, packet.bytes, packet.length, NULL) == 0;
}

/* A stopped agent's socket fills up. Only the latest of each kind matters, and it goes when the agent next speaks. */
void link_send_due(struct link *link)
{
    if (link->socket < 0)
        return;
    link->rules_due = link->rules_due && !send_rules_now(link);
    link->rundown_due =
        link->rundown_due && !send_message(link, MESSAGE_RUNDOWN, link->delivery.process->rundowns.asked);
    link->resume_due = link->resume_due && (link->rules_due || !send_message(link, MESSAGE_RESUME, 0));
}

void link_send_reclaim(struct link *link)
{
    if (link->socket >= 0)
        send_message(link, MESSAGE_RECLAIM, 0);
}

static void catch_up(struct process *process)
{
    struct link *link = process->feed_context;
    if (delivery_pass(&link->delivery, false))
        loop_announce_change();
    if (link->delivery.fault)
        link_report_fault();
}

/* Nothing announces a dlopen, so while a session may record addresses the agent is asked now and then. */
static void check_modules(uv_timer_t *timer)
{
    WITH_STATE_LOCK;
    struct link *link = timer->data;
    if (!intake_has_sessions(link->delivery.process))
        return;
    if (native_check_is_due(link->delivery.process))
        send_message(link, MESSAGE_CHECK_MODULES, 0);
    loop_start_timer(timer, check_modules, NATIVE_CHECK_INTERVAL);
}

static void send_rules(struct process *process)
{
    struct link *link = process->feed_context;
    if (link->socket >= 0 && intake_has_sessions(process))
        loop_start_timer(link->timer, check_modules, NATIVE_CHECK_INTERVAL);
    link->rules_due = true;
    link_send_due(link);
    drain_wake(); /* how it sleeps depends on whether there are sessions */
}

static void request_rundown(struct process *process)
{
    struct link *link = process->feed_context;
    link->rundown_due = true;
    link_send_due(link);
}

static void resume(struct process *process)
{
    struct link *link = process->feed_context;
    link->resume_due = true;
    link_send_due(link);
}

static bool copy_code(struct process *process, const struct jitdump_file *file)
{
    struct link *link = process->feed_context;
    struct copy_code_request request = {{MESSAGE_COPY_CODE, process->copies_asked}, file->size, file->copy_count};
    return link->socket >= 0 &&
           packet_send(link->socket, &request, sizeof request, &(struct descriptors){{file->fd}, 1}) == 0;
}

/* Even if it cannot be sent, the agent's last report may be on its way. */
static bool request_modules(struct process *process)
{
    struct link *link = process->feed_context;
    if (link->socket >= 0)
        send_message(link, MESSAGE_REPORT_MODULES, process->native.asked);
    return link->socket >= 0;
}

static const struct process_feed agent_feed = {catch_up, send_rules, request_rundown, resume, copy_code};

/* ---- The end ---- */

static void close_socket(struct link *link)
{
    if (link->socket < 0)
        return;
    loop_discard(link->socket_poll);
    close(link->socket);
    link->socket = -1;
}

static void destroy(struct link *link)
{
    close_socket(link);
    loop_discard(link->exit_poll);
    loop_discard(link->timer);
    if (link->pidfd >= 0)
        close(link->pidfd);
    delivery_close(&link->delivery);
    LIST_REMOVE(link, entry);
    link_count--;
    free(link);
}

static void finish(struct link *link, bool writers_are_gone)
{
    struct delivery *delivery = &link->delivery;
    if (delivery->process) {
        delivery_pass(delivery, writers_are_gone);
        if (delivery->fault)
            memcpy(outcasts[outcast_count++ % REMEMBERED_OUTCASTS], link->instance, sizeof link->instance);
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

static void on_exit_seen(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    WITH_STATE_LOCK;
    struct link *link = poll->data;
    if (link->socket < 0 || read_messages(link, MESSAGES_AFTER_EXIT))
        finish(link, true);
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

/* Finds the link that the same agent had before. Ends those of the same pid that exec or a new start has replaced. */
static struct link *find_predecessor(const struct link *link, const struct hello *hello)
{
    struct link *predecessor = NULL;
    for (struct link *other = LIST_FIRST(&links), *next; other; other = next) {
        next = LIST_NEXT(other, entry);
        if (other == link || !other->delivery.process || other->delivery.process->pid != hello->pid)
            continue;
        if (memcmp(other->instance, hello->instance, sizeof hello->instance) == 0)
            predecessor = other;
        else if (socket_has_closed(other))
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
    link->delivery.process = old->process;
    link->delivery.process->feed_context = link;
    destroy(predecessor);
}

static void admit(struct link *link, struct hello *hello)
{
    hello->name[sizeof hello->name - 1] = hello->runtime[sizeof hello->runtime - 1] = '\0';
    hello->agent_version[sizeof hello->agent_version - 1] = hello->warnings[sizeof hello->warnings - 1] = '\0';
    struct process_identity identity = {hello->pid, hello->name, hello->runtime, hello->agent_version};
    struct process *process =
        intake_admit(&identity, &agent_feed, link, hello->flags & HELLO_KEPT_RULES ? &hello->message.serial : NULL);
    process->state = hello->flags & HELLO_SUSPENDED ? PROCESS_SUSPENDED : PROCESS_RUNNING;
    process->buffer_bytes = shared_memory_event_bytes(&link->delivery.reader.memory);
    for (char *rest = hello->warnings, *line; (line = strsep(&rest, "\n")) && line[0];)
        process_warn(process, "%s", line);
    link->delivery.process = process;
    attachment_join_agent(process, link->socket);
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
    bool is_hello = size >= sizeof *hello && hello->message.type == MESSAGE_HELLO && descriptors->count > HELLO_MEMORY;
    const char *fault = !is_hello                            ? "it did not begin with a hello"
                        : hello->version != PROTOCOL_VERSION ? "it speaks a protocol that this server does not know"
                                                             : NULL;
    if (!fault && is_outcast(hello))
        return false;
    struct link *predecessor = fault ? NULL : find_predecessor(link, hello);
    if (!fault)
        fault = delivery_open(&link->delivery, descriptors->fds[HELLO_MEMORY], hello);
    if (fault) {
        log_line("an agent is refused: %s", fault);
        return false;
    }
    memcpy(link->instance, hello->instance, sizeof link->instance);
    link->pidfd = descriptors_take(descriptors, HELLO_PIDFD);
    link->exit_poll = link->pidfd < 0 ? NULL : loop_watch_fd(link->pidfd, UV_READABLE, on_exit_seen, link);
    uv_timer_stop(link->timer);
    if (predecessor)
        take_over(link, predecessor);
    else
        admit(link, hello);

    /* Before any rule goes out, so that the losses found now can only be another server's. */
    struct process *process = link->delivery.process;
    catch_up(process);
    /* If the last link read this connection's rundown, or its memory was replaced, there must be another. */
    link->rundown_due = process->rundowns.running && (predecessor || !link->delivery.saw_rundown);
    if (predecessor && !link->delivery.saw_rundown)
        code_refresh_note_loss(process, process->code.latest_change);
    drain_watch_socket(link->socket);
    process->feed->send_rules(process);
    native_follow_agent(process, request_modules);
    return true;
}

static void obey(struct link *link, struct message *message, size_t size, struct descriptors *descriptors)
{
    struct process *process = link->delivery.process;
    bool understood = size >= (message->type == MESSAGE_RULES_APPLIED ? sizeof(struct rules_applied) : sizeof *message);
    understood = understood && native_take_message(process, message, size, descriptors);
    if (!understood || message->type == MESSAGE_HELLO || message->type == 0 || message->type >= MESSAGE_RULES)
        link->delivery.fault = "it sent a message that makes no sense";
    else if (message->type == MESSAGE_RULES_APPLIED)
        intake_rules_applied(process, message->serial, ((const struct rules_applied *)message)->while_starting);
    else if (message->type == MESSAGE_DOORBELL)
        drain_wake();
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
    if (link_count >= LIMIT_PROCESSES) {
        log_line("an agent is refused: there are %d processes already", LIMIT_PROCESSES);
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
}

/* Greeting one may end others, so the search begins anew each time. The oldest goes first. */
void links_greet(void)
{
    for (struct link *oldest;; read_messages(oldest, MESSAGES_PER_TURN)) {
        struct link *link;
        oldest = NULL;
        LIST_FOREACH (link, &links, entry)
            if (!link->delivery.process && poll(&(struct pollfd){.fd = link->socket, .events = POLLIN}, 1, 0) == 1)
                oldest = link;
        if (!oldest)
            return;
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
