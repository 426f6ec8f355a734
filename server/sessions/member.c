#include "server/sessions/member.h"

#include "server/base/clock.h"
#include "server/base/limits.h"
#include "server/sessions/code_events.h"
#include "server/sessions/files.h"
#include "server/sessions/passage.h"

void id_list_add(id_list *list, const struct process *process)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i].text, process->id.text) == 0)
            return;
    if (list->count < LIMIT_LISTED_PROCESSES)
        ARRAY_APPEND(list, process->id);
}

static void forget_routes(struct audience *audience)
{
    for (size_t i = 0; i < audience->routes.count; i++)
        free(audience->routes.items[i].takers.items);
    audience->routes.count = 0;
}

static bool wants_rundown(const struct session *session, enum rundown_choice moment)
{
    return session->code_keywords && (session->spec.rundown & moment);
}

static struct member *join(struct session *session, struct process *process, struct code_refresh refresh)
{
    struct member *member = allocate(sizeof *member);
    *member = (struct member){
        .session = session,
        .process = process,
        .start_rundown_due = wants_rundown(session, RUNDOWN_AT_START),
        .refresh = refresh,
    };
    for (size_t number = 0; number < BUILTIN_END; number++)
        member->pens[number].type = process->types.items[number];
    TAILQ_INSERT_TAIL(&session->members, member, in_session);
    TAILQ_INSERT_TAIL(&process->audience->members, member, in_audience);
    forget_routes(process->audience);
    if (session->recorder)
        session->files->follow(member);
    return member;
}

void member_start_sampling(struct member *member)
{
    if (!member->sampler && member->process->feed && member->session->phase <= SESSION_RUNNING)
        member->sampler = session_sampler_start(member->session, member->process);
}

void member_join_at_start(struct session *session, struct process *process)
{
    /* What is waiting in the process, losses too, is from before the session and goes only to the others. */
    struct code_refresh refresh = {0};
    if (wants_rundown(session, RUNDOWN_AT_START))
        refresh = code_refresh_begin(process, false);
    else if (process->feed)
        process->feed->catch_up(process);
    struct member *member = join(session, process, refresh);
    member->joined_at_start = true;
    member_start_sampling(member);
    member_give_start_rundown(member, !process->feed);
}

void member_join_later(struct session *session, struct process *process, bool may_be_late)
{
    join(session, process, (struct code_refresh){.rundown = process->rundowns.asked})->may_be_late = may_be_late;
}

void member_forget_entries(struct member *member)
{
    forget_routes(member->process->audience);
    passages_clear(member);
}

void member_renew_start_rundown(struct member *member)
{
    if (!wants_rundown(member->session, RUNDOWN_AT_START))
        return;
    member->refresh = code_refresh_begin(member->process, false);
    member->start_rundown_due = true;
    member_give_start_rundown(member, !member->process->feed);
}

void member_note_first_rules(struct member *member, bool in_time)
{
    if (member->may_be_late && !in_time)
        id_list_add(&member->session->joined_late, member->process);
    member->may_be_late = false;
}

bool member_has_answered(const struct member *member)
{
    const struct session *session = member->session;
    const struct process *process = member->process;
    const struct audience *audience = process->audience;
    /* One that connects meanwhile is not waited for, or a stream of new processes would hold every start up. */
    if (session->phase == SESSION_STARTING && !member->joined_at_start)
        return true;
    if (!session_sampler_has_answered(member->sampler))
        return false;
    if (!process->feed)
        return true;
    bool needs_code =
        session->phase <= SESSION_RUNNING ? member->start_rundown_due : wants_rundown(session, RUNDOWN_AT_END);
    return audience->had_rules && (int32_t)(audience->rules_applied - session->rules_serial) >= 0 &&
           (!needs_code || !process->rundowns.running || code_refresh_succeeded(&member->refresh, process));
}

void member_give_start_rundown(struct member *member, bool even_if_stale)
{
    bool fresh = code_refresh_succeeded(&member->refresh, member->process);
    if (!member->start_rundown_due || !(fresh || even_if_stale))
        return;
    member->start_rundown_due = false;
    if (wants_rundown(member->session, RUNDOWN_AT_START))
        code_events_give_rundown(member, RUNDOWN_PHASE_START, fresh);
}

void member_prepare_end_rundown(struct member *member)
{
    if (wants_rundown(member->session, RUNDOWN_AT_END))
        member->refresh = code_refresh_begin(member->process, false);
}

void member_leave(struct member *member)
{
    session_sampler_destroy(member->sampler);
    member_note_first_rules(member, false);
    member_give_start_rundown(member, true);
    if (wants_rundown(member->session, RUNDOWN_AT_END))
        code_events_give_rundown(member, RUNDOWN_PHASE_END,
                                 !member->process->feed || code_refresh_succeeded(&member->refresh, member->process));
    if (member->code_track)
        member->session->files->unfollow(member);
    TAILQ_REMOVE(&member->session->members, member, in_session);
    TAILQ_REMOVE(&member->process->audience->members, member, in_audience);
    member_forget_entries(member);
    free(member);
}

void member_record_loss(struct member *member, uint32_t tid, uint64_t count)
{
    struct session *session = member->session;
    struct log_record header = {.time = clock_wall_now(), .tid = tid, .size = sizeof count};
    if (session_append(session, &member->pens[BUILTIN_LOST], header, &count))
        session->lost += count;
}
