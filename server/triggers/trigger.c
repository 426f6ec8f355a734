#include "server/triggers/trigger.h"

#include <stdarg.h>
#include <stdio.h>

#include "server/base/clock.h"
#include "server/base/limits.h"
#include "server/base/state_lock.h"
#include "server/json/writer.h"
#include "server/sessions/intake.h"
#include "server/triggers/conditions.h"
#include "server/triggers/firing.h"

static struct trigger_list triggers = TAILQ_HEAD_INITIALIZER(triggers);
static uv_async_t *wake_up;

const struct trigger_list *triggers_all(void)
{
    return &triggers;
}

const char *trigger_label(const struct trigger *trigger)
{
    return trigger->spec.name ? trigger->spec.name : trigger->id.text;
}

/* ---- Firing ---- */

void triggers_wake(void)
{
    uv_async_send(wake_up);
}

bool trigger_is_spent(const struct trigger *trigger)
{
    return trigger->fires == trigger->spec.max_fires;
}

/* The index of the firing to forget in favour of a new one; their count if none can go. */
static size_t oldest_finished(const struct trigger *trigger)
{
    size_t index = 0;
    while (index < trigger->firings.count && trigger->firings.items[index]->phase != FIRING_FINISHED)
        index++;
    return index;
}

bool trigger_may_fire(const struct trigger *trigger)
{
    return !trigger_is_spent(trigger) && time_now(CLOCK_MONOTONIC) >= trigger->cool_at &&
           oldest_finished(trigger) < LIMIT_TRIGGER_FIRINGS;
}

bool trigger_crosses(struct trigger *trigger, enum crossing *crossing)
{
    if (*crossing == CROSSING_DISARMED)
        return false;
    bool fires = trigger_may_fire(trigger);
    trigger->suppressed += !fires && *crossing == CROSSING_ARMED;
    *crossing = fires ? CROSSING_DISARMED : CROSSING_HELD_BACK;
    return fires;
}

struct firing *trigger_fire(struct trigger *trigger, struct origin *origin, const char *format, ...)
{
    if (trigger->firings.count == LIMIT_TRIGGER_FIRINGS) {
        size_t index = oldest_finished(trigger);
        struct firing **place = trigger->firings.items + index;
        firing_free(*place);
        memmove(place, place + 1, (--trigger->firings.count - index) * sizeof(struct firing *));
    }
    char cause[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    trigger->cool_at = time_now(CLOCK_MONOTONIC) + trigger->spec.cooldown;
    struct firing *firing = firing_create(trigger, ++trigger->fires, origin, cause);
    ARRAY_APPEND(&trigger->firings, firing);
    triggers_wake();
    return firing;
}

/* Acting may drain a process, and so fire this trigger again and move its list. */
static void act_on_due_firings(struct trigger *trigger)
{
    for (size_t budget = LIMIT_TRIGGER_FIRINGS; budget > 0; budget--) {
        size_t index = 0;
        while (index < trigger->firings.count && trigger->firings.items[index]->phase != FIRING_DUE)
            index++;
        if (index == trigger->firings.count)
            return;
        firing_act(trigger->firings.items[index]);
    }
}

static void on_wake_up(uv_async_t *handle)
{
    (void)handle;
    WITH_STATE_LOCK;
    struct trigger *trigger;
    TAILQ_FOREACH (trigger, &triggers, link) {
        act_on_due_firings(trigger);
        condition_review(trigger);
    }
}

static void on_process(struct process *process)
{
    struct trigger *trigger;
    TAILQ_FOREACH (trigger, &triggers, link)
        condition_note_process(trigger, process);
}

/* ---- Lives ---- */

static bool can_be_created(const struct trigger_spec *spec, struct error *error)
{
    size_t count = 0;
    const struct trigger *other;
    TAILQ_FOREACH (other, &triggers, link)
        count++;
    if (count == LIMIT_TRIGGERS)
        return fail(error, ERROR_LIMIT, "there are %d triggers already; delete one", LIMIT_TRIGGERS);
    if (spec->name && trigger_find(spec->name, error))
        return fail(error, ERROR_CONFLICT, "name: there is a trigger \"%.64s\" already", spec->name);
    for (size_t i = 0; i < spec->actions.count; i++) {
        const char *source = spec->actions.items[i].source;
        struct error cause;
        if (source && !session_find(source, &cause))
            return fail(error, ERROR_INVALID, "then[%zu].snapshot: %s", i, cause.detail);
    }
    return true;
}

struct trigger *trigger_create(struct trigger_spec *spec, struct error *error)
{
    if (!can_be_created(spec, error)) {
        trigger_spec_clear(spec);
        return NULL;
    }
    if (!wake_up) {
        wake_up = allocate(sizeof *wake_up);
        uv_async_init(loop_get(), wake_up, on_wake_up);
        intake_observe_processes(on_process);
    }
    struct trigger *trigger = allocate(sizeof *trigger);
    *trigger = (struct trigger){.references = 1, .id = id_next('t'), .spec = *spec, .created_at = clock_wall_now()};
    if (!condition_start(trigger, error)) {
        trigger_release(trigger);
        return NULL;
    }
    TAILQ_INSERT_TAIL(&triggers, trigger, link);
    return trigger;
}

struct trigger *trigger_find(const char *key, struct error *error)
{
    struct trigger *trigger, *named = NULL;
    TAILQ_FOREACH (trigger, &triggers, link) {
        if (strcmp(trigger->id.text, key) == 0)
            return trigger;
        named = strcasecmp(trigger_label(trigger), key) == 0 ? trigger : named;
    }
    if (!named)
        error_set(error, ERROR_NOT_FOUND, "trigger: none has the id or name \"%.64s\"", key);
    return named;
}

void trigger_delete(struct trigger *trigger)
{
    TAILQ_REMOVE(&triggers, trigger, link);
    condition_stop(trigger);
    act_on_due_firings(trigger);
    trigger_release(trigger);
}

void triggers_close(void)
{
    while (!TAILQ_EMPTY(&triggers))
        trigger_delete(TAILQ_FIRST(&triggers));
    loop_discard(wake_up);
    wake_up = NULL;
}

struct trigger *trigger_hold(struct trigger *trigger)
{
    trigger->references++;
    return trigger;
}

void trigger_release(struct trigger *trigger)
{
    if (--trigger->references > 0)
        return;
    for (size_t i = 0; i < trigger->firings.count; i++)
        firing_free(trigger->firings.items[i]);
    free(trigger->firings.items);
    free(trigger->counters.items);
    session_release(trigger->session);
    trigger_spec_clear(&trigger->spec);
    free(trigger);
}

bool trigger_is_in_force(const struct trigger *trigger)
{
    return !trigger->session || trigger->session->phase != SESSION_STARTING;
}

/* ---- As JSON ---- */

static void write_warnings(struct buffer *json, struct trigger *trigger)
{
    warning_list warnings = {0};
    condition_advise(trigger, &warnings);
    for (size_t i = 0; i < trigger->spec.actions.count; i++) {
        const char *source = trigger->spec.actions.items[i].source;
        struct error error;
        if (source && !session_find(source, &error))
            warnings_add(&warnings, "then[%zu].snapshot: %s", i, error.detail);
    }
    json_begin_array(json, "warnings");
    warnings_write(json, &warnings);
    json_end_array(json);
    warnings_clear(&warnings);
}

void trigger_write(struct buffer *json, struct trigger *trigger)
{
    if (trigger->session)
        session_catch_up(trigger->session);
    json_begin_object(json, NULL);
    json_string(json, "id", trigger->id.text);
    trigger_spec_write(json, &trigger->spec, trigger->session ? &trigger->session->spec : NULL);
    json_time(json, "created_at", trigger->created_at);
    write_warnings(json, trigger);
    json_string(json, "state",
                trigger_is_spent(trigger)                      ? "spent"
                : time_now(CLOCK_MONOTONIC) < trigger->cool_at ? "cooling"
                                                               : "armed");
    json_unsigned(json, "fires", trigger->fires);
    json_unsigned(json, "suppressed", trigger->suppressed);
    json_unsigned(json, "lost", trigger->session ? trigger->session->lost : 0);
    json_begin_array(json, "firings");
    for (size_t i = 0; i < trigger->firings.count; i++) {
        json_begin_object(json, NULL);
        firing_write_members(json, trigger->firings.items[i]);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}
