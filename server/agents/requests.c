#include "server/agents/requests.h"

#include "proto/packet.h"
#include "server/agents/drain.h"
#include "server/base/limits.h"
#include "server/base/state_lock.h"
#include "server/processes/native_refresh.h"
#include "server/sessions/intake.h"
#include "server/symbols/perf_export.h"

static uint32_t last_names_serial;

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
    if (link->names_wanted != link->names_asked && link->names_asked == link->names_answered &&
        send_message(link, MESSAGE_NAME_THREADS, link->names_wanted))
        link->names_asked = link->names_wanted;
}

static void ask_for_names(struct link *link)
{
    if (link->delivery.reader.memory.annex)
        link->names_wanted = ++last_names_serial;
    link_send_due(link);
}

static bool is_among(const struct link *link, struct origin *const *origins, size_t count)
{
    for (size_t i = 0; link->delivery.process && i < count; i++)
        if (origins[i] == link->delivery.process->origin)
            return true;
    return false;
}

uint32_t links_name_threads(struct origin *const *origins, size_t count)
{
    uint32_t serial = last_names_serial + 1;
    struct link *link;
    LIST_FOREACH (link, links_all(), entry)
        if (is_among(link, origins, count))
            ask_for_names(link);
    return serial;
}

bool links_have_named_threads(struct origin *const *origins, size_t count, uint32_t serial)
{
    const struct link *link;
    LIST_FOREACH (link, links_all(), entry) {
        bool is_behind = link->names_wanted != link->names_answered &&
                         (link->names_answered == 0 || (int32_t)(link->names_answered - serial) < 0);
        if (is_behind && link->socket >= 0 && is_among(link, origins, count))
            return false;
    }
    return true;
}

void link_send_reclaim(struct link *link)
{
    if (link->socket >= 0)
        send_message(link, MESSAGE_RECLAIM, 0);
}

void link_catch_up(struct link *link)
{
    link->delivery.annex.read_at = 0;
    if (delivery_pass(&link->delivery, false))
        loop_announce_change();
    if (link->delivery.fault)
        link_report_fault();
}

static void catch_up(struct process *process)
{
    link_catch_up(process->feed_context);
}

/* Nothing announces a dlopen or a renamed thread, so while there is a session the agent is asked now and then. */
static void check_modules(uv_timer_t *timer)
{
    WITH_STATE_LOCK;
    struct link *link = timer->data;
    if (!intake_has_sessions(link->delivery.process))
        return;
    native_check(link->delivery.process);
    ask_for_names(link);
    loop_start_timer(timer, check_modules, NATIVE_CHECK_INTERVAL);
}

static void send_rules(struct process *process)
{
    struct link *link = process->feed_context;
    if (link->socket >= 0 && intake_has_sessions(process))
        loop_start_timer(link->timer, check_modules, NATIVE_CHECK_INTERVAL);
    /* Its reading may be from before the new session, or from another server, and would keep events out. */
    delivery_stop_coarse_clock(&link->delivery);
    link->rules_due = true;
    link_send_due(link);
    link->delivery.annex.repeated_at = 0; /* a session begins and ends with a reading of every counter */
    if (intake_has_sessions(process))
        ask_for_names(link);
    drain_wake(link); /* how it sleeps depends on whether there are sessions */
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

static void request_module_check(struct process *process)
{
    struct link *link = process->feed_context;
    if (link->socket >= 0)
        send_message(link, MESSAGE_CHECK_MODULES, 0);
}

/* Even if it cannot be sent, the agent's last report may be on its way. */
static bool request_modules(struct process *process)
{
    struct link *link = process->feed_context;
    if (link->socket >= 0)
        send_message(link, MESSAGE_REPORT_MODULES, process->native.asked);
    return link->socket >= 0;
}

static bool tell_agent(struct process *process, const void *message, size_t size, const struct descriptors *descriptors)
{
    const struct link *link = process->feed_context;
    return link->socket >= 0 && packet_send(link->socket, message, size, descriptors) == 0;
}

static void name_threads(struct process *process)
{
    ask_for_names(process->feed_context);
}

const struct process_feed link_feed = {
    .catch_up = catch_up,
    .send_rules = send_rules,
    .request_rundown = request_rundown,
    .resume = resume,
    .copy_code = copy_code,
    .name_threads = name_threads,
    .tell_agent = tell_agent,
};

void link_follow_modules(struct link *link)
{
    native_follow_agent(link->delivery.process, request_modules, request_module_check);
}
