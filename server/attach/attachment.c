#include "server/attach/attachment.h"

#include <sys/socket.h>
#include <unistd.h>

#include "server/attach/dotnet/code_streams.h"
#include "server/attach/dotnet/discovery.h"
#include "server/attach/dotnet/relay.h"
#include "server/attach/dotnet/tracing.h"
#include "server/attach/file_watch.h"
#include "server/attach/perf_map_follower.h"
#include "server/attach/ranges.h"
#include "server/base/clock.h"
#include "server/base/limits.h"
#include "server/base/state_lock.h"
#include "server/processes/code_refresh.h"
#include "server/processes/native_proc.h"
#include "server/sessions/intake.h"
#include "server/sessions/session.h"

struct attachment {
    LIST_ENTRY(attachment) entry;
    struct target target;
    struct process *process;
    struct process_feed feed;
    struct process_supplement supplement;
    const struct process_feed *agent; /* NULL if there is none, or no more */
    bool agent_has_answered;

    /* The feed's calls only note what is due, and send this: the drain thread makes some of them. */
    uv_async_t *signal;
    bool rules_due;
    bool rundown_due;

    uv_poll_t *exit_poll;
    uv_timer_t *exit_timer;
    int64_t exit_deadline; /* not 0 once it has ended, and only what it left is being read */
    char *error;

    struct perf_map_follower *perf_map; /* for .NET, NULL until the runtime has answered */
    bool has_perf_map_heap;

    bool is_dotnet;
    struct dotnet_port port;
    struct code_streams code;
    struct dotnet_tracing tracing;
    char *requested_perf_map;
};

static LIST_HEAD(, attachment) attachments;
static size_t attachment_count;

static struct attachment *attachment_of(const struct process *process)
{
    return CONTAINER_OF(process->supplement, struct attachment, supplement);
}

/* ---- The perf map ---- */

static void take_line(void *context, const struct perf_map_line *line, bool was_there)
{
    struct attachment *attachment = context;
    struct process *process = attachment->process;
    if (attachment->is_dotnet) {
        dotnet_code_take_line(&attachment->code.code, line, was_there);
        return;
    }
    /* A line of size 0 is a label. It names its own address, and never displaces the code that it is in. */
    if (line->size == 0 && span_tree_containing(&process->code.levels[false], line->start))
        return;
    if (!attachment->has_perf_map_heap)
        ranges_add_heap(process, HEAP_PERF_MAP, false);
    attachment->has_perf_map_heap = true;
    AUTO_FREE struct code_description *description = ranges_describe(line->name, NULL);
    ranges_load(process, &(struct outside_range){HEAP_PERF_MAP,
                                                 RINGSIDE_CODE_METHOD,
                                                 {line->start, MAX(line->size, 1)},
                                                 description,
                                                 process->pid,
                                                 time_now(CLOCK_MONOTONIC),
                                                 was_there});
}

static void forget_lines(void *context)
{
    struct attachment *attachment = context;
    if (attachment->has_perf_map_heap)
        ranges_unload_heap(attachment->process, HEAP_PERF_MAP);
    attachment->has_perf_map_heap = false;
}

static void follow_perf_map(struct attachment *attachment)
{
    attachment->perf_map =
        perf_map_follower_create(&attachment->target, attachment->process,
                                 (struct perf_map_listener){take_line, forget_lines, attachment}, attachment->signal);
}

static void remove_requested_perf_map(struct attachment *attachment)
{
    if (attachment->requested_perf_map)
        dotnet_perf_map_remove(&attachment->target, attachment->requested_perf_map);
    free(attachment->requested_perf_map);
    attachment->requested_perf_map = NULL;
}

/* ---- .NET ---- */

static void start_dotnet(struct attachment *attachment)
{
    attachment->is_dotnet = true;
    /* An adapter has seen to the perf map, and its runtime is too young to be asked. */
    if (!attachment->agent)
        attachment->requested_perf_map = dotnet_perf_map_request(&attachment->port, &attachment->target);
    code_streams_open(&attachment->code, attachment->process, &attachment->port, attachment->signal);
    attachment->tracing = (struct dotnet_tracing){
        .process = attachment->process, .port = &attachment->port, .signal = attachment->signal};
}

/* Returns whether the runtime has answered. By then it has opened its perf map, if it is going to. */
static bool find_dotnet_perf_map(struct attachment *attachment)
{
    if (attachment->perf_map || !code_streams_have_started(&attachment->code))
        return attachment->perf_map != NULL;
    follow_perf_map(attachment);
    if (!perf_map_follower_use_held(attachment->perf_map))
        process_warn(attachment->process, "its runtime writes no perf map, so its stubs have no names");
    else if (attachment->requested_perf_map)
        process_warn(attachment->process, "the stubs that it made before it was attached have no names; "
                                          "`ringside run`, or DOTNET_PerfMapEnabled=3, gives them all");
    remove_requested_perf_map(attachment);
    return true;
}

/* ---- Doing what is due ---- */

static void destroy(struct attachment *attachment)
{
    struct process *process = attachment->process;
    if (attachment->perf_map)
        perf_map_follower_destroy(attachment->perf_map);
    if (attachment->is_dotnet) {
        remove_requested_perf_map(attachment);
        dotnet_tracing_clear(&attachment->tracing);
        code_streams_close(&attachment->code);
        close(attachment->port.file);
    }
    process->supplement = NULL;
    intake_exit(process, attachment->error);
    loop_discard(attachment->signal);
    loop_discard(attachment->exit_poll);
    loop_discard(attachment->exit_timer);
    target_close(&attachment->target);
    LIST_REMOVE(attachment, entry);
    attachment_count--;
    free(attachment->error);
    free(attachment);
}

static bool is_whole(const struct attachment *attachment)
{
    return !attachment->is_dotnet || code_streams_are_whole(&attachment->code);
}

/* An agent is asked only now, so that its answer speaks for both. */
static void answer_rules(struct attachment *attachment)
{
    attachment->rules_due = false;
    if (attachment->agent)
        attachment->agent->send_rules(attachment->process);
    else
        intake_rules_applied(attachment->process, sessions_rules_serial(), false);
}

static void answer_rundown(struct attachment *attachment)
{
    struct process *process = attachment->process;
    attachment->rundown_due = false;
    if (attachment->agent) {
        attachment->agent->request_rundown(process);
        return;
    }
    struct intake_code end = {
        .change = {CODE_RUNDOWN_END, .other = process->rundowns.asked},
        .time = attachment->is_dotnet ? attachment->code.fresh_until : time_now(CLOCK_MONOTONIC),
        .whole = true,
    };
    intake_code(process, &end, clock_wall_offset());
}

/* Returns whether all that the process has written so far is read. For .NET: all that it ever will. */
static bool advance(struct attachment *attachment)
{
    bool has_ended = attachment->exit_deadline != 0;
    if (attachment->is_dotnet && !find_dotnet_perf_map(attachment)) {
        dotnet_tracing_advance(&attachment->tracing);
        return false;
    }
    bool is_read = perf_map_follower_read(attachment->perf_map), rules_hold = true, is_fresh = is_read;
    if (attachment->is_dotnet) {
        bool refresh = attachment->rundown_due && is_read && (!attachment->agent || attachment->agent_has_answered);
        attachment->tracing.port_is_gone = attachment->code.port_is_gone = has_ended;
        rules_hold = dotnet_tracing_advance(&attachment->tracing);
        is_fresh = code_streams_advance(&attachment->code, refresh);
        is_read &= dotnet_tracing_has_ended(&attachment->tracing) && code_streams_have_ended(&attachment->code);
    }
    if (attachment->rules_due && rules_hold)
        answer_rules(attachment);
    if (attachment->rundown_due && is_fresh)
        answer_rundown(attachment);
    return is_read;
}

static void on_signal(uv_async_t *signal)
{
    WITH_STATE_LOCK;
    struct attachment *attachment = signal->data;
    bool is_read = advance(attachment);
    if (attachment->exit_deadline && (is_read || time_now(CLOCK_MONOTONIC) >= attachment->exit_deadline)) {
        struct code_map *map = &attachment->process->code;
        if (!is_read)
            code_map_begin_doubt(map, map->latest_change);
        destroy(attachment);
    }
    loop_announce_change();
}

static void on_exit_deadline(uv_timer_t *timer)
{
    uv_async_send(((struct attachment *)timer->data)->signal);
}

static void begin_exit(struct attachment *attachment, int64_t wait)
{
    attachment->exit_deadline = time_now(CLOCK_MONOTONIC) + wait;
    loop_start_timer(attachment->exit_timer, on_exit_deadline, wait);
    uv_async_send(attachment->signal);
}

static void on_exit_seen(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    uv_poll_stop(poll);
    begin_exit(poll->data, LIMIT_RUNDOWN_WAIT);
}

/* ---- The feed ---- */

static void catch_up(struct process *process)
{
    struct attachment *attachment = attachment_of(process);
    if (attachment->agent)
        attachment->agent->catch_up(process);
    if (attachment->is_dotnet)
        return;
    /* What is too much to read at once is read in turns, as a rundown. */
    int64_t changed_at = process->code.latest_change;
    if (!perf_map_follower_read(attachment->perf_map))
        code_refresh_note_loss(process, MAX(changed_at, process->connected_at));
    if (process->code.latest_change != changed_at)
        loop_announce_change();
}

static void send_rules(struct process *process)
{
    attachment_of(process)->rules_due = true;
    uv_async_send(attachment_of(process)->signal);
}

static void request_rundown(struct process *process)
{
    attachment_of(process)->rundown_due = true;
    uv_async_send(attachment_of(process)->signal);
}

/* The adapter holds the runtime for as long as its agent is starting. */
static void note_rules_applied(struct process *process, bool in_time)
{
    struct attachment *attachment = attachment_of(process);
    if (!attachment->agent || attachment->agent_has_answered)
        return;
    attachment->agent_has_answered = true;
    if (in_time)
        code_streams_note_fresh_start(&attachment->code);
    uv_async_send(attachment->signal);
}

static bool prepare_rundown_end(struct process *process)
{
    if (attachment_of(process)->agent)
        ranges_keep(process);
    return is_whole(attachment_of(process));
}

static bool ask_nobody(struct process *process)
{
    (void)process;
    return false;
}

static void take_over_exit(struct process *process, const char *error)
{
    struct attachment *attachment = attachment_of(process);
    attachment->agent = NULL;
    attachment->feed =
        (struct process_feed){.catch_up = catch_up, .send_rules = send_rules, .request_rundown = request_rundown};
    attachment->error = error ? copy_string(error) : NULL;
    process->state = PROCESS_RUNNING;
    process->feed_context = NULL;
    process->native.ask = ask_nobody;
    process->native.check = NULL;
    begin_exit(attachment, error ? 0 : LIMIT_RUNDOWN_WAIT);
}

/* ---- Beginning ---- */

static struct attachment *create(const struct target *target, const struct process_feed *agent)
{
    struct attachment *attachment = allocate(sizeof *attachment);
    *attachment = (struct attachment){
        .target = *target,
        .feed = agent ? *agent : (struct process_feed){0},
        .supplement = {note_rules_applied, prepare_rundown_end, take_over_exit},
        .agent = agent,
        .signal = allocate(sizeof *attachment->signal),
        .exit_timer = loop_create_timer(attachment),
    };
    attachment->feed.catch_up = catch_up;
    attachment->feed.send_rules = send_rules;
    attachment->feed.request_rundown = request_rundown;
    uv_async_init(loop_get(), attachment->signal, on_signal);
    attachment->signal->data = attachment;
    LIST_INSERT_HEAD(&attachments, attachment, entry);
    attachment_count++;
    return attachment;
}

static bool may_adopt(pid_t pid, struct error *error)
{
    const struct process *process;
    TAILQ_FOREACH (process, processes_all(), link)
        if (process->outer_pid == pid && process->feed && process->feed->tell_agent)
            return fail(error, ERROR_CONFLICT, "pid: process %d has an agent, and is listed already as %s", pid,
                        process->id.text);
    return attachment_count < LIMIT_ATTACHED_PROCESSES ||
           fail(error, ERROR_LIMIT, "pid: %d processes are attached already", LIMIT_ATTACHED_PROCESSES);
}

static struct process *find_adopted(pid_t pid)
{
    struct attachment *attachment;
    LIST_FOREACH (attachment, &attachments, entry)
        if (attachment->target.pid == pid && attachment->exit_poll && !target_has_exited(&attachment->target))
            return attachment->process;
    return NULL;
}

struct process *attachment_adopt(pid_t pid, bool *is_new, struct error *error)
{
    struct target target;
    struct process *process = find_adopted(pid);
    *is_new = !process;
    if (process || !may_adopt(pid, error) || !target_open(&target, pid, error))
        return process;

    struct attachment *attachment = create(&target, NULL);
    bool is_dotnet = dotnet_port_find(&attachment->port, &target);
    struct process_identity identity = {target.inner_pid, target.name, is_dotnet ? "dotnet" : "native", NULL};
    process = attachment->process = intake_admit(&identity, &attachment->feed, NULL, NULL);
    process->outer_pid = pid;
    process->supplement = &attachment->supplement;
    attachment->exit_poll = loop_watch_fd(target.pidfd, UV_READABLE, on_exit_seen, attachment);
    if (!native_follow_pid(process, pid))
        process_warn(process, "its mappings cannot be read, so its native code has no names");
    if (is_dotnet)
        start_dotnet(attachment);
    else
        follow_perf_map(attachment);
    send_rules(process);
    request_rundown(process);
    return process;
}

void attachment_join_agent(struct process *process)
{
    if (strcmp(process->runtime, "dotnet") != 0)
        return;
    struct target target;
    struct dotnet_port port;
    struct error error;
    if (attachment_count >= LIMIT_ATTACHED_PROCESSES) {
        process_warn(process, "its .NET runtime is not read: too many processes are attached");
    } else if (!target_open(&target, process->outer_pid, &error)) {
        process_warn(process, "its .NET runtime is not read: the server must see its pid, and be its user or root");
    } else if (!dotnet_port_find(&port, &target)) {
        process_warn(process, "its .NET runtime is not read: it has no diagnostics socket");
        target_close(&target);
    } else {
        struct attachment *attachment = create(&target, process->feed);
        attachment->process = process;
        attachment->port = port;
        process->feed = &attachment->feed;
        process->supplement = &attachment->supplement;
        start_dotnet(attachment);
    }
}

void attachments_close(void)
{
    for (struct attachment *attachment = LIST_FIRST(&attachments), *next; attachment; attachment = next) {
        next = LIST_NEXT(attachment, entry);
        destroy(attachment);
    }
    file_watches_close();
    relay_close();
}
