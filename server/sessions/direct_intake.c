#include "server/sessions/direct_intake.h"

#include "server/base/clock.h"
#include "server/sessions/passage.h"

void direct_intake_each_session(struct process *process, void (*visit)(void *context, struct session *session),
                                void *context)
{
    struct member *member;
    TAILQ_FOREACH (member, &process->audience->members, in_audience)
        visit(context, member->session);
}

/* NULL once it has left. */
static struct member *member_of(struct process *process, const struct session *session)
{
    struct member *member;
    TAILQ_FOREACH (member, &process->audience->members, in_audience)
        if (member->session == session)
            break;
    return member;
}

void direct_intake_event(struct process *process, struct session *session, struct log_pen *pen,
                         const struct intake_event *event)
{
    if (session->phase == SESSION_STOPPED || session->is_closing)
        return;
    process->events++;
    struct member *member = session->spec.gated ? member_of(process, session) : NULL;
    if (member && !member_admits(member, pen->type, event))
        return;
    if (session->full)
        return;
    struct log_room room =
        session_log_find_room(&session->log, pen, log_record_bytes(event->size, event->context), false);
    session->full = !room.at;
    if (session->full)
        return;
    log_room_put(&room, event->time + clock_wall_offset(), event->tid, event->payload, event->size);
    if (event->context)
        log_room_add_context(&room, event->size, event->context);
    session_log_publish(&session->log, room);
    session->events++;
}

void direct_intake_loss(struct process *process, struct session *session, uint32_t tid, uint64_t count)
{
    process->lost += count;
    struct member *member = member_of(process, session);
    if (member)
        member_record_loss(member, tid, count);
}

void direct_intake_cut_off(struct process *process, struct session *session)
{
    if (session->phase != SESSION_STOPPED)
        id_list_add(&session->cut_off, process);
}
