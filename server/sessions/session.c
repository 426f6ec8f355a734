#include "server/sessions/session.h"

#include <malloc.h>

#include "proto/control.h"
#include "server/base/clock.h"
#include "server/base/limits.h"
#include "server/base/state_lock.h"
#include "server/sessions/member.h"

/* So much freed memory is worth handing back to the system. */
#define TRIM_BYTES (4 * MIB)

static struct session_list sessions = TAILQ_HEAD_INITIALIZER(sessions);
static uint32_t rules_serial;

const struct session_list *sessions_all(void)
{
    return &sessions;
}

uint32_t sessions_rules_serial(void)
{
    return rules_serial;
}

void session_catch_up(struct session *session)
{
    struct member *member;
    TAILQ_FOREACH (member, &session->members, in_session)
        if (member->process->feed)
            member->process->feed->catch_up(member->process);
}

static void enter_phase(struct session *session, enum session_phase phase, int64_t duration)
{
    session->phase = phase;
    session->deadline = duration ? time_now(CLOCK_MONOTONIC) + duration : INT64_MAX;
    watcher_stop(&session->watcher);
    loop_announce_change();
}

static void send_rules(struct session *session)
{
    session->rules_serial = ++rules_serial;
    struct member *member;
    TAILQ_FOREACH (member, &session->members, in_session)
        if (member->process->feed)
            member->process->feed->send_rules(member->process);
}

static void finish(struct session *session)
{
    session_catch_up(session);
    while (!TAILQ_EMPTY(&session->members))
        member_leave(TAILQ_FIRST(&session->members));
    /* It may have filled up while it waited, and then it lacks events from before its stop. */
    session->end_reason = session->full ? "full" : session->end_reason;
    session->stopped_at = clock_wall_now();
    enter_phase(session, SESSION_STOPPED, 0);
}

/* True once every member has answered, or the time is up; then the silent ones are listed. */
static bool wait_is_over(struct session *session)
{
    bool overdue = time_now(CLOCK_MONOTONIC) >= session->deadline;
    struct member *member;
    TAILQ_FOREACH (member, &session->members, in_session) {
        if (member_has_answered(member))
            continue;
        if (!overdue)
            return false;
        id_list_add(&session->unresponsive, member->process);
    }
    return true;
}

static bool outlived_its_process(const struct session *session)
{
    const struct member *member = TAILQ_FIRST(&session->members);
    return session->spec.ends_with_process && (!member || !member->process->feed);
}

static void begin_stopping(struct session *session, const char *reason)
{
    session->end_reason = reason;
    enter_phase(session, SESSION_STOPPING, LIMIT_AGENT_WAIT);
    send_rules(session);
    struct member *member;
    TAILQ_FOREACH (member, &session->members, in_session)
        member_prepare_end_rundown(member);
}

static void look_again(struct watcher *watcher);

static void advance(struct session *session)
{
    if (session->phase == SESSION_STARTING && wait_is_over(session)) {
        struct member *member;
        TAILQ_FOREACH (member, &session->members, in_session)
            member_give_start_rundown(member, member->joined_at_start);
        enter_phase(session, SESSION_RUNNING, session->spec.duration);
    }
    if (session->phase == SESSION_RUNNING) {
        bool overdue = time_now(CLOCK_MONOTONIC) >= session->deadline;
        if (session->full || overdue || outlived_its_process(session))
            begin_stopping(session, overdue ? "duration" : "stopped");
    }
    if (session->phase == SESSION_STOPPING && wait_is_over(session))
        finish(session);
    if (session->phase == SESSION_STOPPED)
        return;

    /* Watching wakes the loop whenever events arrive, so a session that has no need to does not. */
    bool must_watch = session->phase != SESSION_RUNNING || session->spec.when_full == WHEN_FULL_STOP ||
                      session->spec.ends_with_process;
    session->watcher.changed = look_again;
    if (must_watch)
        watcher_start(&session->watcher, look_again);
    if (session->deadline != INT64_MAX)
        watcher_wake_after(&session->watcher, session->deadline - time_now(CLOCK_MONOTONIC));
}

static void look_again(struct watcher *watcher)
{
    WITH_STATE_LOCK;
    advance(CONTAINER_OF(watcher, struct session, watcher));
}

static size_t rule_bytes(const struct session_spec *spec)
{
    size_t bytes = 0;
    for (size_t i = 0; i < spec->rules.count; i++)
        bytes += rule_size(&spec->rules.items[i]);
    return bytes;
}

static bool has_room_for(const struct session_spec *spec, struct error *error)
{
    size_t count = 1, bytes = sizeof(struct message) + rule_bytes(spec);
    const struct session *session;
    TAILQ_FOREACH (session, &sessions, link) {
        count++;
        bytes += session->phase <= SESSION_RUNNING ? rule_bytes(&session->spec) : 0;
    }
    if (count > LIMIT_SESSIONS)
        return fail(error, ERROR_LIMIT, "there are %d sessions already, stopped ones included; delete one",
                    LIMIT_SESSIONS);
    return bytes <= MESSAGE_MAX_BYTES ||
           fail(error, ERROR_LIMIT, "providers: the entries of all running sessions would take more than %zu bytes",
                MESSAGE_MAX_BYTES);
}

static bool takes_from(const struct session_spec *spec, const struct process *process)
{
    if (!spec->process)
        return process->feed != NULL;
    return process->feed ? process_answers_to(process, spec->process) : strcmp(process->id.text, spec->process) == 0;
}

static uint64_t code_keywords_of(const struct session_spec *spec)
{
    uint64_t keywords = 0;
    for (uint64_t keyword = KEYWORD_JIT; keyword <= KEYWORD_PRECOMPILED; keyword <<= 1)
        keywords |= session_spec_takes(spec, CODE_PROVIDER, RINGSIDE_LEVEL_INFO, keyword) ? keyword : 0;
    return keywords;
}

struct session *session_create(struct session_spec *spec, struct error *error)
{
    if (!has_room_for(spec, error)) {
        session_spec_clear(spec);
        return NULL;
    }
    struct session *session = allocate(sizeof *session);
    *session = (struct session){
        .references = 1,
        .id = id_next('s'),
        .spec = *spec,
        .began = time_now(CLOCK_MONOTONIC),
        .created_at = clock_wall_now(),
        .code_keywords = code_keywords_of(spec),
    };
    TAILQ_INIT(&session->members);
    session_log_init(&session->log, spec->max_bytes, spec->when_full == WHEN_FULL_OVERWRITE);
    TAILQ_INSERT_TAIL(&sessions, session, link);

    struct process *process;
    TAILQ_FOREACH (process, processes_all(), link)
        if (takes_from(spec, process))
            member_join_at_start(session, process);
    enter_phase(session, SESSION_STARTING, LIMIT_AGENT_WAIT);
    send_rules(session);
    advance(session);
    return session;
}

struct session *session_find(const char *id, struct error *error)
{
    struct session *session;
    TAILQ_FOREACH (session, &sessions, link)
        if (strcmp(session->id.text, id) == 0)
            return session;
    error_set(error, ERROR_NOT_FOUND, "session: none has the id \"%.64s\"", id);
    return NULL;
}

void session_stop(struct session *session, const char *reason)
{
    if (session->phase >= SESSION_STOPPING)
        return;
    begin_stopping(session, reason);
    advance(session);
}

void session_stop_now(struct session *session, const char *reason)
{
    if (session->phase < SESSION_STOPPING)
        begin_stopping(session, reason);
    if (session->phase == SESSION_STOPPING)
        finish(session);
}

void session_delete(struct session *session)
{
    session->spec.rundown = RUNDOWN_NONE;
    session_stop_now(session, "deleted");
    session->end_reason = "deleted";
    bool worth_trimming = session->log.bytes + session->log.rundown_bytes >= TRIM_BYTES;
    session_log_discard(&session->log);
    if (worth_trimming)
        malloc_trim(0);
    TAILQ_REMOVE(&sessions, session, link);
    session->deleted = true;
    session_release(session);
    loop_announce_change();
}

struct session *session_hold(struct session *session)
{
    session->references++;
    return session;
}

void session_release(struct session *session)
{
    if (!session || --session->references > 0)
        return;
    session_log_destroy(&session->log);
    session_spec_clear(&session->spec);
    free(session->joined_late.items);
    free(session->unresponsive.items);
    free(session->cut_off.items);
    free(session);
}
