#include "server/sessions/code_events.h"

#include "server/base/clock.h"
#include "server/sessions/contents.h"
#include "server/sessions/passage.h"
#include "server/symbols/code_snapshot.h"

static const char *const phase_names[] = {"start", "end", "request"};

static uint8_t *put_range(uint8_t *at, const struct code_range *range, uint64_t size)
{
    return code_event_put_range(at, (struct span){range->span.start, size}, range->kind, range->flags,
                                range->heap->name, code_range_description(range));
}

static bool takes(const struct session *session, const struct code_range *range)
{
    return (session->code_keywords & code_event_keywords(range->kind, range->flags)) &&
           (!code_range_is_stub(range) || session->spec.stubs == STUBS_INDIVIDUAL);
}

/* `range` is NULL for an event that is about none. */
static bool passes(struct member *member, enum builtin_type type, const struct code_range *range,
                   struct log_record header, const uint8_t *payload)
{
    if (!member->session->spec.gated)
        return true;
    struct intake_event event = {time_now(CLOCK_MONOTONIC), payload, header.size, header.tid, NULL};
    uint64_t keywords = range ? code_event_keywords(range->kind, range->flags) : 0;
    return member_admits_code(member, member->pens[type].type, keywords, &event);
}

static bool append(struct member *member, enum builtin_type type, struct log_record header, const uint8_t *payload)
{
    struct session *session = member->session;
    struct log_pen *pen = &member->pens[type];
    bool taken = type >= BUILTIN_CODE_PRESENT ? session_log_append(&session->log, pen, header, payload, true)
                                              : session_append(session, pen, header, payload);
    session->events += taken;
    return taken;
}

void code_events_observe(void *process, const struct code_event *event)
{
    const struct code_range *range = event->range;
    uint8_t payload[CODE_EVENT_MAX_PAYLOAD], *end = NULL;
    struct member *member;
    TAILQ_FOREACH (member, &((struct process *)process)->audience->members, in_audience) {
        if (!takes(member->session, range))
            continue;
        if (!end) {
            bool as_declared = event->operation == CODE_LOAD && (range->flags & CODE_OPEN_ENDED);
            end = put_range(payload, range, as_declared ? 0 : range->span.size);
            if (event->operation == CODE_MOVE)
                end = put_number(end, event->from, 8);
        }
        enum builtin_type type = event->operation == CODE_LOAD   ? BUILTIN_CODE_LOAD
                                 : event->operation == CODE_MOVE ? BUILTIN_CODE_MOVE
                                                                 : BUILTIN_CODE_UNLOAD;
        struct log_record header = {event->time, NULL, event->tid, (uint32_t)(end - payload), false};
        if (passes(member, type, range, header, payload))
            append(member, type, header, payload);
    }
}

/* A session that takes everything would be cluttered with empty rundowns from every process that has no JIT. */
static bool is_worth_giving(const struct member *member, enum rundown_phase phase)
{
    const struct session_spec *spec = &member->session->spec;
    bool named = false;
    for (size_t i = 0; i < spec->rules.count; i++)
        named |= strcmp(spec->rules.items[i].provider, "*") != 0 &&
                 glob_matches(spec->rules.items[i].provider, CODE_PROVIDER);
    return named || phase == RUNDOWN_PHASE_REQUEST || member->process->code.had_heap;
}

void code_events_give_rundown(struct member *member, enum rundown_phase phase, bool fresh)
{
    if (!is_worth_giving(member, phase))
        return;
    struct code_map *map = &member->process->code;
    struct log_record header = {.time = MAX(clock_wall_now(), map->latest_change), .tid = member->process->pid};
    uint8_t payload[CODE_EVENT_MAX_PAYLOAD];
    uint64_t given = 0, dropped = 0;

    struct code_snapshot snapshot;
    code_snapshot_take(&snapshot, map, &(struct code_query){.time = TIME_LATEST, .with_stubs = true});
    for (size_t i = 0; i < snapshot.ranges.count; i++) {
        const struct code_range *range = snapshot.ranges.items[i];
        if (!takes(member->session, range))
            continue;
        header.size =
            (uint32_t)(code_event_put_text(put_range(payload, range, range->span.size), phase_names[phase]) - payload);
        if (passes(member, BUILTIN_CODE_PRESENT, range, header, payload))
            ++*(append(member, BUILTIN_CODE_PRESENT, header, payload) ? &given : &dropped);
    }
    code_snapshot_release(&snapshot);

    bool uncertain = !fresh || dropped > 0 || code_map_in_doubt(map, TIME_LATEST);
    header.size = (uint32_t)(code_event_put_completion(payload, given, phase_names[phase], uncertain) - payload);
    /* Whoever may get ranges must hear when they are all there. */
    if (!passage_is_shut(passage_of(member, member->pens[BUILTIN_CODE_PRESENT].type)) ||
        passes(member, BUILTIN_CODE_RUNDOWN_COMPLETE, NULL, header, payload))
        dropped += !append(member, BUILTIN_CODE_RUNDOWN_COMPLETE, header, payload);
    if (dropped > 0)
        member_record_loss(member, 0, dropped);
    loop_announce_change();
}

void code_events_list_for_snapshot(struct session *session)
{
    if (!session->code_keywords || !(session->spec.rundown & RUNDOWN_AT_END))
        return;
    session_catch_up(session);
    int64_t first_time = session_extent(session).first_time;
    struct member *member;
    TAILQ_FOREACH (member, &session->members, in_session) {
        const struct process *process = member->process;
        if (process->code.had_heap && (process->feed || process->exited_at >= first_time))
            code_events_give_rundown(member, RUNDOWN_PHASE_REQUEST, !process->feed || !process->rundowns.running);
    }
}
