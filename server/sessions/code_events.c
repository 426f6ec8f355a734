#include "server/sessions/code_events.h"

#include "server/base/clock.h"
#include "server/symbols/code_snapshot.h"

#define MAX_PAYLOAD (2 * RINGSIDE_MAX_CODE_NAME + 2 * RINGSIDE_MAX_NAME + 128)

static const char *const phase_names[] = {"start", "end", "request"};

static uint8_t *put_text(uint8_t *at, const char *text)
{
    size_t length = text ? strlen(text) : 0;
    return text ? put_bytes(put_number(at, length, 4), text, length) : put_number(at, NULL_LENGTH, 4);
}

/* In the order of the schemas in processes/event_type.c. */
static uint8_t *put_range(uint8_t *at, const struct code_range *range, uint64_t size)
{
    const struct code_description *description = code_range_description(range);
    at = put_number(put_number(at, range->span.start, 8), size, 8);
    at = put_text(at, code_name(description));
    at = put_text(at, code_kind_names[range->kind]);
    at = put_text(at, range->heap->name);
    at = put_number(at, (range->flags & CODE_PRECOMPILED) != 0, 1);
    at = put_text(put_text(at, code_tier(description)), code_module(description));
    return put_number(at, code_method_id(description), 8);
}

static bool takes(const struct session *session, const struct code_range *range)
{
    uint64_t keywords = range->kind != RINGSIDE_CODE_METHOD ? KEYWORD_JIT | KEYWORD_PRECOMPILED
                        : range->flags & CODE_PRECOMPILED   ? KEYWORD_PRECOMPILED
                                                            : KEYWORD_JIT;
    return (session->code_keywords & keywords) &&
           (!code_range_is_stub(range) || session->spec.stubs == STUBS_INDIVIDUAL);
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
    uint8_t payload[MAX_PAYLOAD], *end = NULL;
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
        append(member, type, (struct log_record){event->time, NULL, event->tid, (uint32_t)(end - payload)}, payload);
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
    uint8_t payload[MAX_PAYLOAD];
    uint64_t given = 0, dropped = 0;

    struct code_snapshot snapshot;
    code_snapshot_take(&snapshot, map, &(struct code_query){.time = TIME_LATEST, .with_stubs = true});
    for (size_t i = 0; i < snapshot.ranges.count; i++) {
        const struct code_range *range = snapshot.ranges.items[i];
        if (!takes(member->session, range))
            continue;
        header.size = (uint32_t)(put_text(put_range(payload, range, range->span.size), phase_names[phase]) - payload);
        ++*(append(member, BUILTIN_CODE_PRESENT, header, payload) ? &given : &dropped);
    }
    code_snapshot_release(&snapshot);

    bool uncertain = !fresh || dropped > 0 || code_map_in_doubt(map, TIME_LATEST);
    header.size =
        (uint32_t)(put_number(put_text(put_number(payload, given, 8), phase_names[phase]), uncertain, 1) - payload);
    dropped += !append(member, BUILTIN_CODE_RUNDOWN_COMPLETE, header, payload);
    if (dropped > 0)
        member_record_loss(member, 0, dropped);
    loop_announce_change();
}
