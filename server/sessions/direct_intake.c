#include "server/sessions/direct_intake.h"

#include "server/base/clock.h"
#include "server/sessions/member.h"

void direct_intake_each_session(struct process *process, void (*visit)(void *context, struct session *session),
                                void *context)
{
    struct member *member;
    TAILQ_FOREACH (member, &process->audience->members, in_audience)
        visit(context, member->session);
}

void direct_intake_event(struct process *process, struct session *session, struct log_pen *pen,
                         const struct intake_event *event)
{
    if (session->phase == SESSION_STOPPED)
        return;
    process->events++;
    struct log_record header = {event->time + clock_wall_offset(), NULL, event->tid, event->size};
    session->events += session_append(session, pen, header, event->payload);
}

void direct_intake_loss(struct process *process, struct session *session, uint32_t tid, uint64_t count)
{
    process->lost += count;
    struct member *member;
    TAILQ_FOREACH (member, &process->audience->members, in_audience)
        if (member->session == session)
            member_record_loss(member, tid, count);
}

void direct_intake_cut_off(struct process *process, struct session *session)
{
    if (session->phase != SESSION_STOPPED)
        id_list_add(&session->cut_off, process);
}
