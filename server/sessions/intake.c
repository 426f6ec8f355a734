#include "server/sessions/intake.h"

#include "server/base/clock.h"
#include "server/sessions/code_events.h"

/* The conversion of stamps is refitted now and then, which may set one back by a little. */
#define REFIT_JITTER MICROSECOND

struct process *intake_admit(const struct process_identity *identity, const struct process_feed *feed, void *context,
                             const uint32_t *kept_rules)
{
    struct process *process = process_create(identity, feed, context);
    code_map_init(&process->code, process->connected_at, code_events_observe, process);
    code_map_begin_doubt(&process->code, process->connected_at);
    process->audience = allocate_zeroed(sizeof *process->audience);
    TAILQ_INIT(&process->audience->members);

    struct session *session;
    TAILQ_FOREACH (session, sessions_all(), link) {
        const char *key = session->spec.process;
        if (session->phase > SESSION_RUNNING || (key && !process_answers_to(process, key)))
            continue;
        bool knew_of_it = kept_rules && (int32_t)(*kept_rules - session->rules_serial) >= 0;
        member_join_later(session, process, !knew_of_it);
    }
    return process;
}

static void forget(struct process *process)
{
    struct audience *audience = process->audience;
    while (!TAILQ_EMPTY(&audience->members))
        member_leave(TAILQ_FIRST(&audience->members));
    for (size_t i = 0; i < audience->routes.count; i++)
        free(audience->routes.items[i].takers.items);
    free(audience->routes.items);
    free(audience);
    process->audience = NULL;
    process_unlist(process);
}

void intake_exit(struct process *process, const char *error)
{
    if (process->supplement) {
        process->supplement->take_over_exit(process, error);
        return;
    }
    process->feed = NULL;
    process->feed_context = NULL;
    process->state = PROCESS_EXITED;
    process->exited_at = clock_wall_now();
    if (error) {
        log_line("%s (pid %u) is cut off: %s", process->name, process->pid, error);
        process->error = copy_string(error);
        code_map_begin_doubt(&process->code, process->code.latest_change);
    }
    struct member *member;
    TAILQ_FOREACH (member, &process->audience->members, in_audience) {
        member_note_first_rules(member, false);
        member_give_start_rundown(member, true);
        if (error)
            id_list_add(&member->session->cut_off, process);
    }
    struct process *expired = processes_next_to_expire();
    if (expired)
        forget(expired);
    loop_announce_change();
}

void intake_close(void)
{
    while (!TAILQ_EMPTY(processes_all()))
        forget(TAILQ_FIRST(processes_all()));
}

uint32_t intake_write_rules(const struct process *process, struct buffer *rules)
{
    const struct member *member;
    TAILQ_FOREACH (member, &process->audience->members, in_audience) {
        const struct session_spec *spec = &member->session->spec;
        for (size_t i = 0; member->session->phase <= SESSION_RUNNING && i < spec->rules.count; i++) {
            const struct rule *rule = &spec->rules.items[i];
            buffer_end_at(rules, (char *)rule_write(rule, (uint8_t *)buffer_reserve(rules, rule_size(rule))));
        }
    }
    return sessions_rules_serial();
}

void intake_rules_applied(struct process *process, uint32_t serial, bool in_time)
{
    if (process->supplement)
        process->supplement->note_rules_applied(process, in_time);
    process->audience->had_rules = true;
    process->audience->rules_applied = serial;
    struct member *member;
    TAILQ_FOREACH (member, &process->audience->members, in_audience)
        member_note_first_rules(member, in_time);
}

bool intake_has_sessions(const struct process *process)
{
    return !TAILQ_EMPTY(&process->audience->members);
}

/* Nothing is known of an event with no schema, so every session of its process hears of it. */
static bool session_takes(const struct session *session, const struct event_type *type)
{
    const struct schema *schema = &type->schema;
    return type->number == BUILTIN_NO_SCHEMA ||
           session_spec_takes(&session->spec, schema->provider, schema->level, schema->keywords);
}

static struct route *work_out_route(struct process *process, uint32_t number)
{
    struct audience *audience = process->audience;
    while (audience->routes.count <= number)
        ARRAY_APPEND(&audience->routes, (struct route){0});
    struct route *route = &audience->routes.items[number];
    struct event_type *type = process->types.items[number];
    struct member *member;
    TAILQ_FOREACH (member, &audience->members, in_audience)
        if (session_takes(member->session, type))
            ARRAY_APPEND(&route->takers, ((struct taker){member, member->session, {.type = type}}));
    route->known = true;
    return route;
}

static inline struct route *route_of(struct process *process, uint32_t number)
{
    struct audience *audience = process->audience;
    bool known = number < audience->routes.count && audience->routes.items[number].known;
    return likely(known) ? &audience->routes.items[number] : work_out_route(process, number);
}

static void give_events(struct taker *taker, const struct intake_event *event, const struct intake_event *end,
                        int64_t wall_offset)
{
    struct session *session = taker->session;
    int64_t began = session->began;
    while (event < end && !session->full) {
        if (event->time < began) {
            event++;
            continue;
        }
        struct log_room room = session_log_find_room(&session->log, &taker->pen, event->size, false);
        session->full = !room.at;
        if (session->full)
            return;
        for (; event < end && event->time >= began && log_room_fits(&room, event->size); event++)
            log_room_put(&room, (int64_t)((uint64_t)event->time + (uint64_t)wall_offset), event->tid, event->payload,
                         event->size);
        session_log_publish(&session->log, room);
        session->events += room.records;
    }
}

void intake_events(struct process *process, uint32_t number, struct intake_event *events, size_t count,
                   int64_t wall_offset)
{
    const struct event_type *type = process->types.items[number];
    int64_t last_time = process->audience->last_time;
    size_t undecodable = 0;
    for (struct intake_event *event = events; event < events + count; event++) {
        undecodable += !event_type_fits_payload(type, event->payload, event->size);
        if (unlikely((uint64_t)last_time - (uint64_t)event->time - 1 < REFIT_JITTER))
            event->time = last_time;
        last_time = event->time;
    }
    process->audience->last_time = last_time;
    process->events += count;
    process->undecodable += undecodable;

    const struct route *route = route_of(process, number);
    for (size_t i = 0; i < route->takers.count; i++)
        give_events(&route->takers.items[i], events, events + count, wall_offset);
}

void intake_loss(struct process *process, uint32_t type, uint32_t tid, uint64_t count)
{
    process->lost += count;
    if (type == TYPE_CODE_CHANGE) {
        struct member *member;
        TAILQ_FOREACH (member, &process->audience->members, in_audience)
            if (member->session->code_keywords)
                member_record_loss(member, tid, count);
        return;
    }
    const struct route *route = route_of(process, type);
    for (size_t i = 0; i < route->takers.count; i++)
        member_record_loss(route->takers.items[i].member, tid, count);
}

bool intake_code(struct process *process, const struct intake_code *code, int64_t wall_offset)
{
    int64_t time = (int64_t)((uint64_t)code->time + (uint64_t)wall_offset);
    int64_t since = (int64_t)((uint64_t)code->since + (uint64_t)wall_offset);
    bool whole = code->whole;
    if (code->change.operation == CODE_RUNDOWN_END && process->supplement)
        whole &= process->supplement->prepare_rundown_end(process);
    if (!code_map_apply(&process->code, &code->change, code->description, time, since))
        return false;
    if (process->rundowns.running && code->change.operation != CODE_UNLOAD)
        process->rundowns.progress_at = time_now(CLOCK_MONOTONIC_COARSE);
    if (code->change.operation != CODE_RUNDOWN_END)
        return true;
    code_refresh_note_rundown(process, (uint32_t)code->change.other, whole, time);
    struct member *member;
    TAILQ_FOREACH (member, &process->audience->members, in_audience)
        member_give_start_rundown(member, false);
    return true;
}

void intake_requested_rundown(struct process *process, bool fresh)
{
    if (!process->audience)
        return;
    struct member *member;
    TAILQ_FOREACH (member, &process->audience->members, in_audience)
        if (member->session->code_keywords)
            code_events_give_rundown(member, RUNDOWN_PHASE_REQUEST, fresh);
}
