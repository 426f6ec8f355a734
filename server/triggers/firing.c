#include "server/triggers/firing.h"

#include <inttypes.h>

#include "server/base/clock.h"
#include "server/base/limits.h"
#include "server/base/log.h"
#include "server/base/state_lock.h"
#include "server/exports/values.h"
#include "server/json/writer.h"
#include "server/outbound/outbound.h"
#include "server/recordings/snapshot.h"
#include "server/sessions/encoder.h"

struct firing *firing_create(struct trigger *trigger, uint64_t number, struct origin *origin, const char *cause)
{
    struct firing *firing = allocate_zeroed(sizeof *firing + trigger->spec.actions.count * sizeof(struct outcome));
    firing->trigger = trigger;
    firing->number = number;
    firing->time = clock_wall_now();
    firing->cause = copy_string(cause);
    firing->origin = origin ? origin_hold(origin) : NULL;
    return firing;
}

/* It is put as a log would hold it, so that it reads as in a stream; but it is in no session, and has no `seq`. */
void firing_add_event(struct firing *firing, struct event_type *type, const struct intake_event *event)
{
    if (event->size > LIMIT_TRIGGER_EVENT_BYTES)
        return;
    _Alignas(8) uint8_t bytes[sizeof(struct log_record) + LIMIT_TRIGGER_EVENT_BYTES + sizeof(struct record_context)];
    struct log_room room = {.at = bytes, .type = type};
    log_room_put(&room, (int64_t)((uint64_t)event->time + (uint64_t)clock_wall_offset()), event->tid, event->payload,
                 event->size);
    if (event->context) {
        struct record_context context = *event->context;
        context.stack = 0; /* its names come later */
        log_room_add_context(&room, event->size, &context);
    }
    AUTO_BUFFER line = {0};
    encode_records(&line, &(struct log_stretch){.bytes = bytes, .size = (size_t)(room.at - bytes)}, 0, 1, SIZE_MAX);
    line.length--;
    firing->event = format_string("{%s", strstr(buffer_text(&line), "\"time\":"));
}

void firing_free(struct firing *firing)
{
    for (size_t i = 0; i < firing->trigger->spec.actions.count; i++) {
        free(firing->outcomes[i].name);
        free(firing->outcomes[i].error);
    }
    if (firing->origin)
        origin_release(firing->origin);
    free(firing->cause);
    free(firing->event);
    free(firing);
}

void firing_write_members(struct buffer *json, const struct firing *firing)
{
    json_unsigned(json, "number", firing->number);
    json_time(json, "time", firing->time);
    json_string(json, "cause", firing->cause);
    json_string(json, "process", firing->origin ? firing->origin->id.text : NULL);
    if (firing->event)
        json_raw(json, "event", firing->event);
    if (firing->value.type) {
        char text[JSON_SCALAR_ROOM];
        *value_put_json(text, &firing->value) = '\0';
        json_raw(json, "value", text);
    }
    json_boolean(json, "finished", firing->phase == FIRING_FINISHED);
    json_begin_array(json, "made");
    for (size_t i = 0; i < firing->trigger->spec.actions.count; i++) {
        const struct outcome *outcome = &firing->outcomes[i];
        json_begin_object(json, NULL);
        json_string(json, "action", action_names[firing->trigger->spec.actions.items[i].kind]);
        json_string(json, "session", outcome->session.text[0] ? outcome->session.text : NULL);
        json_string(json, "name", outcome->error ? NULL : outcome->name);
        json_string(json, "error", outcome->error);
        json_end_object(json);
    }
    json_end_array(json);
}

/* ---- Actions ---- */

static void note_outcome(struct outcome *outcome, const struct session *session, const struct error *error)
{
    if (session) {
        outcome->session = session->id;
        return;
    }
    const struct trigger *trigger = outcome->firing->trigger;
    outcome->error = copy_string(error->detail);
    log_error("the %s of the trigger %s failed: %s",
              action_names[trigger->spec.actions.items[outcome - outcome->firing->outcomes].kind],
              trigger_label(trigger), error->detail);
}

static void call_webhook(struct outcome *outcome, struct outbound *target)
{
    const struct firing *firing = outcome->firing;
    const struct trigger *trigger = firing->trigger;
    AUTO_FREE char *text = format_string("The Ringside trigger %s fired: %s", trigger_label(trigger), firing->cause);
    struct buffer json = {0};
    json_begin_object(&json, NULL);
    json_string(&json, "text", text);
    json_begin_object(&json, "trigger");
    json_string(&json, "id", trigger->id.text);
    json_string(&json, "name", trigger->spec.name);
    json_end_object(&json);
    firing_write_members(&json, firing);
    json_end_object(&json);
    if (!outbound_post(target, &(struct outbound_post){.media_type = "application/json", .body = &json}))
        note_outcome(outcome, NULL, &(struct error){.detail = "its queue is full"});
}

static void finish_if_all_is_made(struct firing *firing)
{
    if (--firing->awaited > 0)
        return;
    struct trigger *trigger = firing->trigger;
    firing->phase = FIRING_FINISHED;
    for (size_t i = 0; i < trigger->spec.actions.count; i++)
        if (trigger->spec.actions.items[i].webhook)
            call_webhook(&firing->outcomes[i], trigger->spec.actions.items[i].webhook);
    trigger_release(trigger);
}

/* Such as "crash-3". A recording of an earlier server may have that name, and is then passed over. */
static char *next_free_name(struct trigger *trigger)
{
    for (;;) {
        struct error error;
        char *name = format_string("%s-%" PRIu64, trigger_label(trigger), ++trigger->last_name_number);
        if (!session_find(name, &error) && error.kind == ERROR_NOT_FOUND)
            return name;
        free(name);
    }
}

static void on_snapshot(void *outcome, struct session *session, const struct error *error)
{
    note_outcome(outcome, session, error);
    finish_if_all_is_made(((struct outcome *)outcome)->firing);
}

static void take_snapshot(struct outcome *outcome, const struct action *action)
{
    struct error error;
    struct session *source = session_find(action->source, &error);
    outcome->name = next_free_name(outcome->firing->trigger);
    if (source && snapshot_take(source, outcome->name, on_snapshot, outcome, &error))
        outcome->firing->awaited++;
    else
        note_outcome(outcome, NULL, &error);
}

/* Unless the body says otherwise, it is of the process that fired; when that has gone, of those that the trigger has.
 */
static void start_session(struct outcome *outcome, const struct action *action)
{
    const struct firing *firing = outcome->firing;
    const struct trigger_spec *trigger = &firing->trigger->spec;
    const char *process = firing->origin && !trigger->when.on_exit ? firing->origin->id.text : trigger->process;
    struct session_spec spec;
    struct error error;
    if (!session_spec_parse(&spec, action->body, &error)) {
        note_outcome(outcome, NULL, &error);
        return;
    }
    spec.process = !spec.process && process ? copy_string(process) : spec.process;
    spec.name = spec.name ? spec.name : next_free_name(firing->trigger);
    outcome->name = copy_string(spec.name);
    note_outcome(outcome, session_create(&spec, &error), &error);
}

void firing_act(struct firing *firing)
{
    struct trigger *trigger = trigger_hold(firing->trigger);
    log_info("the trigger %s fired%s: %s", trigger_label(trigger),
             firing->number == trigger->spec.max_fires ? " for the last time" : "", firing->cause);
    firing->phase = FIRING_ACTING;
    firing->awaited = 1;
    for (size_t i = 0; i < trigger->spec.actions.count; i++) {
        const struct action *action = &trigger->spec.actions.items[i];
        firing->outcomes[i].firing = firing;
        if (action->source)
            take_snapshot(&firing->outcomes[i], action);
        else if (action->body)
            start_session(&firing->outcomes[i], action);
    }
    finish_if_all_is_made(firing);
}
