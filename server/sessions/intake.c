#include "server/sessions/intake.h"

#include "server/base/clock.h"
#include "server/base/log.h"
#include "server/sessions/code_events.h"
#include "server/sessions/expiry.h"
#include "server/sessions/files.h"
#include "server/sessions/passage.h"

#define SIFTED_AT_ONCE 128

/*
 * String instructions are slow on memory that another core has. glibc takes one for more than this, and gcc for any
 * size whose bound it can see.
 */
#define COPIED_AT_ONCE (2 * KIB)

static void (*process_observer)(struct process *process);

void intake_observe_processes(void (*observer)(struct process *process))
{
    process_observer = observer;
}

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
    if (process_observer)
        process_observer(process);
    return process;
}

void intake_forget(struct process *process)
{
    struct audience *audience = process->audience;
    while (!TAILQ_EMPTY(&audience->members))
        member_leave(TAILQ_FIRST(&audience->members));
    for (size_t i = 0; i < audience->routes.count; i++)
        free(audience->routes.items[i].takers.items);
    free(audience->routes.items);
    free(audience);
    process->audience = NULL;
    if (process->state == PROCESS_EXITED)
        expiry_remove(process);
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
        log_warning("%s (pid %u) is cut off: %s", process->name, process->pid, error);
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
    if (process_observer)
        process_observer(process);
    expiry_add(process);
    loop_announce_change();
}

void intake_close(void)
{
    while (!TAILQ_EMPTY(processes_all()))
        intake_forget(TAILQ_FIRST(processes_all()));
    expiry_close();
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
    TAILQ_FOREACH (member, &process->audience->members, in_audience) {
        member_note_first_rules(member, in_time);
        member_start_sampling(member);
    }
}

bool intake_holds_back(const struct process *process)
{
    const struct member *member;
    TAILQ_FOREACH (member, &process->audience->members, in_audience)
        if (member->session->recorder && member->session->files->holds_back(member->session->recorder))
            return true;
    return false;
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
            ARRAY_APPEND(&route->takers,
                         ((struct taker){member, member->session, {.type = type}, passage_of(member, type)}));
    route->known = true;
    return route;
}

static inline struct route *route_of(struct process *process, uint32_t number)
{
    struct audience *audience = process->audience;
    bool known = number < audience->routes.count && audience->routes.items[number].known;
    return likely(known) ? &audience->routes.items[number] : work_out_route(process, number);
}

static inline size_t bytes_in_log(const struct intake_event *event)
{
    return log_record_bytes(event->size, event->context != NULL);
}

/* An event is written once, and so has a stack if any of its sessions asked for one. */
static void add_context(struct log_room *room, const struct intake_event *event, const struct session *session)
{
    struct record_context context = *event->context;
    context.stack = session->spec.stacks ? context.stack : 0;
    log_room_add_context(room, event->size, &context);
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
        struct log_room room = session_log_find_room(&session->log, &taker->pen, bytes_in_log(event), false);
        session->full = !room.at;
        if (session->full)
            return;
        for (; event < end && event->time >= began && log_room_fits(&room, bytes_in_log(event)); event++) {
            log_room_put(&room, (int64_t)((uint64_t)event->time + (uint64_t)wall_offset), event->tid, event->payload,
                         event->size);
            if (unlikely(event->context))
                add_context(&room, event, session);
        }
        session_log_publish(&session->log, room);
        session->events += room.records;
    }
}

/* For the takers that did not get the whole batch: the records from `at` on that are of one type. Returns their end. */
static const uint8_t *give_run(struct process *process, const struct intake_batch *batch, const uint8_t *at)
{
    const struct event_type *type = ((const struct log_record *)(const void *)at)->type;
    struct intake_event events[SIFTED_AT_ONCE], passed[SIFTED_AT_ONCE];
    size_t count = 0;
    for (; count < SIFTED_AT_ONCE && at < batch->bytes + batch->size; count++) {
        const struct log_record *record = (const void *)at;
        if (record->type != type)
            break;
        events[count] = (struct intake_event){(int64_t)((uint64_t)record->time - (uint64_t)batch->wall_offset),
                                              record + 1, record->size, record->tid, log_record_context(record)};
        at += log_record_length(record);
    }
    const struct route *route = route_of(process, type->number);
    for (size_t i = 0; i < route->takers.count; i++) {
        struct taker *taker = &route->takers.items[i];
        if (taker->member->has_batch || taker->session->full)
            continue;
        if (taker->passage)
            give_events(taker, passed, passed + passage_sift(taker->passage, events, count, passed),
                        batch->wall_offset);
        else
            give_events(taker, events, events + count, batch->wall_offset);
    }
    return at;
}

/* False, with nothing given, if the session must look at each record, or the batch would cross the end of a block. */
static bool give_whole(struct taker *taker, const struct intake_batch *batch)
{
    struct session *session = taker->session;
    if (session->full || batch->earliest < session->began + batch->wall_offset ||
        (batch->has_stacks && !session->spec.stacks))
        return false;
    size_t first_bytes = log_record_length((const void *)batch->bytes);
    struct log_room room = session_log_find_room(&session->log, &taker->pen, first_bytes, false);
    if (!room.at || !log_room_fits(&room, batch->size))
        return false;
    size_t step = batch->size / (batch->size / COPIED_AT_ONCE + 1) + 1;
    for (size_t done = 0; done < batch->size; done += step)
        room.at = mempcpy(room.at, batch->bytes + done, MIN(batch->size - done, step));
    room.records = (uint32_t)batch->count;
    room.earliest = MIN(room.earliest, batch->earliest);
    room.latest = MAX(room.latest, batch->latest);
    session_log_publish(&session->log, room);
    session->events += batch->count;
    return true;
}

/* Gives it to each session that takes all its types with no gate. Returns whether any session still needs some of it.
 */
static bool give_to_open_sessions(struct process *process, const struct intake_batch *batch)
{
    size_t waiting = 0;
    for (size_t index = 0; index < batch->type_count; index++) {
        const struct route *route = route_of(process, batch->numbers[index]);
        for (size_t i = 0; i < route->takers.count; i++) {
            struct taker *taker = &route->takers.items[i];
            struct member *member = taker->member;
            member->open_types += !taker->passage;
            member->has_batch = member->open_types == batch->type_count && give_whole(taker, batch);
            waiting = waiting + 1 - (member->has_batch ? batch->type_count : 0);
        }
    }
    return waiting > 0;
}

/* The block that took the whole batch must keep each of its types alive. */
static void hold_types(struct process *process, const struct intake_batch *batch)
{
    for (size_t index = 0; index < batch->type_count; index++) {
        const struct route *route = route_of(process, batch->numbers[index]);
        for (size_t i = 0; i < route->takers.count; i++) {
            struct taker *taker = &route->takers.items[i];
            if (taker->member->has_batch)
                session_log_hold_type(&taker->session->log, &taker->pen);
        }
    }
}

uintptr_t intake_batch(struct process *process, const struct intake_batch *batch)
{
    process->audience->last_time = batch->last_time;
    process->events += batch->count;
    struct member *member;
    TAILQ_FOREACH (member, &process->audience->members, in_audience) {
        member->open_types = 0;
        member->has_batch = false;
    }
    bool any_waiting = give_to_open_sessions(process, batch);
    hold_types(process, batch);
    for (const uint8_t *at = batch->bytes; any_waiting && at < batch->bytes + batch->size;)
        at = give_run(process, batch, at);
    member = TAILQ_FIRST(&process->audience->members);
    const struct log_block *tail = member ? member->session->log.tail : NULL;
    return tail ? (uintptr_t)(tail->bytes + tail->published) : 0;
}

int64_t intake_last_time(const struct process *process)
{
    return process->audience->last_time;
}

void intake_one(struct process *process, uint32_t number, const struct intake_event *event)
{
    struct event_type *type = process->types.items[number];
    int64_t wall_offset = clock_wall_offset(), time = event->time + wall_offset, last_time = intake_last_time(process);
    time = (uint64_t)last_time - (uint64_t)time <= REFIT_JITTER ? last_time : time;
    size_t size = log_record_bytes(event->size, false);
    AUTO_FREE uint8_t *record = allocate_zeroed(size);
    log_room_put(&(struct log_room){.at = record, .type = type}, time, event->tid, event->payload, event->size);
    process->undecodable += !event_type_fits_payload(type, event->payload, event->size);
    intake_batch(process, &(struct intake_batch){record, size, 1, &number, 1, time, time, time, wall_offset, false});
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
        if (!passage_is_shut(route->takers.items[i].passage))
            member_record_loss(route->takers.items[i].member, tid, count);
}

bool intake_code(struct process *process, const struct intake_code *code, int64_t wall_offset)
{
    int64_t time = (int64_t)((uint64_t)code->time + (uint64_t)wall_offset);
    int64_t since = (int64_t)((uint64_t)code->since + (uint64_t)wall_offset);
    bool whole = code->whole;
    if (code->change.operation == CODE_RUNDOWN_END && process->supplement)
        whole &= process->supplement->prepare_rundown_end(process);
    uint64_t left_out = process->code.left_out;
    if (!code_map_apply(&process->code, &code->change, code->description, time, since, code->is_late))
        return false;
    if (process->code.left_out != left_out && code->change.operation == CODE_LOAD)
        intake_loss(process, TYPE_CODE_CHANGE, code->change.tid, 1);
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
