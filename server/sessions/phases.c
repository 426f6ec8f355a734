#include "server/sessions/phases.h"

#include "server/base/clock.h"
#include "server/base/limits.h"
#include "server/base/state_lock.h"
#include "server/sessions/files.h"
#include "server/sessions/member.h"
#include "server/sessions/warnings.h"

static uint32_t rules_serial;

uint32_t sessions_rules_serial(void)
{
    return rules_serial;
}

void session_catch_up(struct session *session)
{
    struct member *member;
    TAILQ_FOREACH (member, &session->members, in_session) {
        if (member->process->feed)
            member->process->feed->catch_up(member->process);
        session_sampler_catch_up(member->sampler);
    }
}

static void enter_phase(struct session *session, enum session_phase phase, int64_t duration)
{
    session->phase = phase;
    session->deadline = duration ? time_now(CLOCK_MONOTONIC) + duration : INT64_MAX;
    watcher_stop(&session->watcher);
    loop_announce_change();
}

void session_send_rules(struct session *session)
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
    session_warnings(session);
    while (!TAILQ_EMPTY(&session->members))
        member_leave(TAILQ_FIRST(&session->members));
    /* It may have filled up while it waited, and then it lacks events from before its stop. */
    session->end_reason = session->full ? "full" : session->end_reason;
    session->stopped_at = clock_wall_now();
    session->is_closing = session->recorder != NULL;
    enter_phase(session, session->is_closing ? SESSION_STOPPING : SESSION_STOPPED, 0);
    if (session->is_closing)
        session->files->finish(session->recorder);
}

/* True once every member has answered, or the time is up; then the silent ones are listed. */
static bool all_have_answered(struct session *session, bool overdue)
{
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

static bool wait_is_over(struct session *session)
{
    return all_have_answered(session, time_now(CLOCK_MONOTONIC) >= session->deadline);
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
    session_send_rules(session);
    struct member *member;
    TAILQ_FOREACH (member, &session->members, in_session) {
        member_prepare_end_rundown(member);
        session_sampler_stop(member->sampler);
    }
}

static void look_again(struct watcher *watcher);

static void advance(struct session *session)
{
    bool has_file = !session->recorder || session->files->has_begun(session->recorder);
    if (session->phase == SESSION_STARTING && has_file && wait_is_over(session)) {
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
    if (session->phase == SESSION_STOPPING && !session->is_closing && wait_is_over(session))
        finish(session);
    if (session->phase == SESSION_STOPPING && session->is_closing && !session->recorder)
        enter_phase(session, SESSION_STOPPED, 0);
    if (session->phase == SESSION_STOPPED || session->is_closing)
        return;

    /* Watching wakes the loop whenever events arrive, so a session that has no need to does not. */
    bool must_watch = session->phase != SESSION_RUNNING || !session->log.overwrite || session->spec.ends_with_process;
    session->watcher.changed = look_again;
    if (must_watch)
        watcher_start(&session->watcher, look_again);
    if (session->deadline != INT64_MAX && has_file)
        watcher_wake_after(&session->watcher, session->deadline - time_now(CLOCK_MONOTONIC));
}

static void look_again(struct watcher *watcher)
{
    WITH_STATE_LOCK;
    advance(CONTAINER_OF(watcher, struct session, watcher));
}

void session_look_again(struct session *session)
{
    advance(session);
}

void session_begin(struct session *session)
{
    enter_phase(session, SESSION_STARTING, LIMIT_AGENT_WAIT);
    session_send_rules(session);
    advance(session);
}

bool session_change_is_over(struct session *session, bool overdue)
{
    return session->phase > SESSION_RUNNING || all_have_answered(session, overdue);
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
    if (session->phase == SESSION_STOPPING && !session->is_closing)
        finish(session);
}

void session_abandon(struct session *session)
{
    session->spec.rundown = RUNDOWN_NONE;
    session_stop_now(session, "deleted");
    enter_phase(session, SESSION_STOPPED, 0);
    session->end_reason = "deleted";
}
