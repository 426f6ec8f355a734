#include "server/triggers/conditions.h"

#include <math.h>

#include "server/base/state_lock.h"
#include "server/sessions/intake.h"
#include "server/sessions/warnings.h"
#include "server/triggers/firing.h"

#define POLL_PERIOD (100 * MILLISECOND)

static bool looks_at(const struct trigger *trigger, const struct process *process)
{
    return !trigger->spec.process || process_answers_to(process, trigger->spec.process);
}

static const char *side_of(const struct trigger *trigger)
{
    return trigger->spec.when.is_below ? "below" : "above";
}

/* ---- Events, on the thread that delivers them ---- */

static void take_events(struct session_tap *tap, struct event_type *type, const struct intake_event *events,
                        size_t count)
{
    struct trigger *trigger = CONTAINER_OF(tap, struct trigger, tap);
    size_t index = 0;
    for (; index < count && trigger_may_fire(trigger); index++) {
        struct firing *firing = trigger_fire(trigger, type->origin, "%s (pid %u) wrote %s:%s", type->origin->name,
                                             type->origin->pid, type->schema.provider, type->schema.name);
        firing_add_event(firing, type, &events[index]);
    }
    trigger->suppressed += trigger_is_spent(trigger) ? 0 : count - index;
}

/* ---- Rates ---- */

static double events_at_threshold(const struct trigger *trigger)
{
    return trigger->spec.when.threshold * (double)trigger->spec.when.window / (double)SECOND;
}

static void fire_on_rate(struct trigger *trigger, uint64_t count)
{
    double rate = (double)count * (double)SECOND / (double)trigger->spec.when.window;
    struct firing *firing = trigger_fire(trigger, NULL, "the rate is %.6g events a second, which is %s %.6g", rate,
                                         side_of(trigger), trigger->spec.when.threshold);
    firing->value = (struct field_value){.type = RINGSIDE_TYPE_F64, .real = rate};
}

static void fire_if_above(struct trigger *trigger, uint64_t count)
{
    bool was_armed = trigger->crossing == CROSSING_ARMED;
    if ((double)count > events_at_threshold(trigger) && trigger_crosses(trigger, &trigger->crossing))
        fire_on_rate(trigger, count);
    else if (was_armed && trigger->crossing == CROSSING_HELD_BACK)
        triggers_wake();
}

static void count_events(struct session_tap *tap, struct event_type *type, const struct intake_event *events,
                         size_t count)
{
    (void)type;
    struct trigger *trigger = CONTAINER_OF(tap, struct trigger, tap);
    struct rate_window *window = &trigger->window;
    bool is_below = trigger->spec.when.is_below;
    double threshold = events_at_threshold(trigger);
    uint64_t peak = 0;
    for (size_t i = 0; i < count; i++) {
        /* A stamp from the future must not carry the window away from other processes. */
        int64_t time = events[i].time;
        time = time < window->newest + window->step ? time : MIN(time, time_now(CLOCK_MONOTONIC));
        if (rate_window_slide(window, time) && !is_below && (double)rate_window_at_most(window) <= threshold) {
            /* Events that are read together may hold several rises, and each is judged before the fall after it. */
            fire_if_above(trigger, peak);
            peak = 0;
            trigger->crossing = CROSSING_ARMED;
        }
        rate_window_add(window, time);
        peak = MAX(peak, window->at_least);
    }
    if (!is_below)
        fire_if_above(trigger, peak);
    if (is_below && (double)peak >= threshold && trigger->crossing != CROSSING_ARMED) {
        trigger->crossing = CROSSING_ARMED;
        triggers_wake();
    }
}

/* That a rate has fallen, or that the cool-down is over, is told by no event. */
static void check_rate(struct trigger *trigger)
{
    int64_t now = time_now(CLOCK_MONOTONIC);
    session_catch_up(trigger->session);
    rate_window_slide(&trigger->window, now);
    uint64_t count = rate_window_at_most(&trigger->window);
    if (trigger->spec.when.is_below) {
        if ((double)count < events_at_threshold(trigger) && trigger_crosses(trigger, &trigger->crossing))
            fire_on_rate(trigger, count);
    } else if ((double)count <= events_at_threshold(trigger)) {
        trigger->crossing = CROSSING_ARMED;
    } else {
        fire_if_above(trigger, trigger->window.at_least);
    }
}

/* ---- Counters, which are read where they are, so that no event need be enabled ---- */

static bool is_watched(const struct trigger *trigger, const struct process_counter *counter)
{
    const struct condition *when = &trigger->spec.when;
    return counter->type && strcmp(counter->type->schema.name, when->counter) == 0 &&
           glob_matches(when->provider, counter->type->schema.provider);
}

/* Every gauge begins at 0, which is no fall. */
static enum crossing *crossing_of(struct trigger *trigger, const struct process *process, size_t column)
{
    for (size_t i = 0; i < trigger->counters.count; i++)
        if (trigger->counters.items[i].process == process && trigger->counters.items[i].column == column)
            return &trigger->counters.items[i].crossing;
    enum crossing first = trigger->spec.when.is_below ? CROSSING_DISARMED : CROSSING_ARMED;
    ARRAY_APPEND(&trigger->counters, ((struct watched_counter){process, column, first}));
    return &trigger->counters.items[trigger->counters.count - 1].crossing;
}

static void check_counter(struct trigger *trigger, struct process *process, size_t column)
{
    const struct condition *when = &trigger->spec.when;
    const struct process_counter *counter = &process->counters.items[column];
    bool is_gauge = counter->type->schema.role == ROLE_GAUGE;
    struct field_value value = {.type = is_gauge ? RINGSIDE_TYPE_F64 : RINGSIDE_TYPE_U64, .number = counter->total};
    long double number = field_value_widen(&value);
    enum crossing *crossing = crossing_of(trigger, process, column);
    if (isnan(number))
        return;
    if (when->is_below ? number >= when->threshold : number <= when->threshold)
        *crossing = CROSSING_ARMED;
    else if (trigger_crosses(trigger, crossing))
        trigger_fire(trigger, process->origin, "%s of %s (pid %u) is %.15Lg, which is %s %.15g", when->counter,
                     process->name, process->pid, number, side_of(trigger), when->threshold)
            ->value = value;
}

static void check_counters(struct trigger *trigger, struct process *process)
{
    if (process->feed)
        process->feed->catch_up(process);
    for (size_t column = 0; column < process->counters.count; column++)
        if (is_watched(trigger, &process->counters.items[column]))
            check_counter(trigger, process, column);
}

static void forget_counters(struct trigger *trigger, const struct process *process)
{
    size_t kept = 0;
    for (size_t i = 0; i < trigger->counters.count; i++)
        if (trigger->counters.items[i].process != process)
            trigger->counters.items[kept++] = trigger->counters.items[i];
    trigger->counters.count = kept;
}

static void advise_on_counter(const struct trigger *trigger, warning_list *warnings)
{
    struct nearest nearest = {.wanted = trigger->spec.when.counter};
    bool has_process = false;
    const struct process *process;
    TAILQ_FOREACH (process, processes_all(), link) {
        has_process |= looks_at(trigger, process);
        for (size_t i = 0; looks_at(trigger, process) && i < process->counters.count; i++) {
            const struct event_type *type = process->counters.items[i].type;
            if (is_watched(trigger, &process->counters.items[i]))
                return;
            if (type && glob_matches(trigger->spec.when.provider, type->schema.provider))
                nearest_consider(&nearest, type->schema.name);
        }
    }
    if (has_process)
        warn_of_unknown(warnings, "counter", "counter or gauge is called", &nearest);
}

/* ---- All kinds ---- */

static void look_again(uv_timer_t *timer)
{
    WITH_STATE_LOCK;
    struct trigger *trigger = timer->data;
    struct process *process;
    if (trigger->spec.when.kind == WHEN_RATE)
        check_rate(trigger);
    else
        TAILQ_FOREACH (process, processes_all(), link)
            if (process->feed && looks_at(trigger, process))
                check_counters(trigger, process);
    condition_review(trigger);
}

static bool needs_polling(const struct trigger *trigger)
{
    const struct condition *when = &trigger->spec.when;
    if (when->kind == WHEN_RATE)
        return when->is_below ? trigger->crossing != CROSSING_DISARMED : trigger->crossing == CROSSING_HELD_BACK;
    if (when->kind != WHEN_COUNTER)
        return false;
    const struct process *process;
    TAILQ_FOREACH (process, processes_all(), link)
        if (process->feed && looks_at(trigger, process))
            return true;
    return false;
}

void condition_review(struct trigger *trigger)
{
    if (trigger_is_spent(trigger) && trigger->session)
        session_stop_now(trigger->session, "stopped");
    if (trigger_is_spent(trigger) || !needs_polling(trigger)) {
        loop_discard(trigger->timer);
        trigger->timer = NULL;
        return;
    }
    trigger->timer = trigger->timer ? trigger->timer : loop_create_timer(trigger);
    if (!uv_is_active((uv_handle_t *)trigger->timer))
        loop_start_timer(trigger->timer, look_again,
                         trigger->spec.when.kind == WHEN_RATE ? MAX(trigger->window.step, POLL_PERIOD) : POLL_PERIOD);
}

bool condition_start(struct trigger *trigger, struct error *error)
{
    struct condition *when = &trigger->spec.when;
    if (condition_needs_session(when)) {
        trigger->tap.take = when->kind == WHEN_EVENT ? take_events : count_events;
        trigger->window.step = when->window / RATE_WINDOW_STEPS;
        trigger->crossing = when->is_below ? CROSSING_DISARMED : CROSSING_ARMED;
        when->events.tap = &trigger->tap;
        struct session *session = session_create(&when->events, error);
        when->events = (struct session_spec){0};
        if (!session)
            return false;
        trigger->session = session_hold(session);
    }
    struct process *process;
    TAILQ_FOREACH (process, processes_all(), link)
        if (when->kind == WHEN_COUNTER && process->feed && looks_at(trigger, process))
            check_counters(trigger, process);
    condition_review(trigger);
    return true;
}

void condition_stop(struct trigger *trigger)
{
    if (trigger->session)
        session_delete(trigger->session);
    loop_discard(trigger->timer);
    trigger->timer = NULL;
}

void condition_note_process(struct trigger *trigger, struct process *process)
{
    const struct condition *when = &trigger->spec.when;
    bool has_exited = process->state == PROCESS_EXITED;
    if (!looks_at(trigger, process) || trigger_is_spent(trigger))
        return;
    if (when->kind == WHEN_COUNTER && has_exited) {
        check_counters(trigger, process);
        forget_counters(trigger, process);
    } else if (when->kind == WHEN_COUNTER) {
        triggers_wake();
    } else if (when->kind == WHEN_PROCESS && when->on_exit == has_exited) {
        if (!trigger_may_fire(trigger))
            trigger->suppressed++;
        else if (process->error)
            trigger_fire(trigger, process->origin, "%s (pid %u) was cut off: %s", process->name, process->pid,
                         process->error);
        else
            trigger_fire(trigger, process->origin, "%s (pid %u) %s", process->name, process->pid,
                         has_exited ? "exited" : "started");
    }
}

void condition_advise(struct trigger *trigger, warning_list *warnings)
{
    advise_on_process(warnings, trigger->spec.process);
    if (trigger->spec.when.kind == WHEN_COUNTER)
        advise_on_counter(trigger, warnings);
    const warning_list *of_session = trigger->session ? session_warnings(trigger->session) : NULL;
    for (size_t i = 0; of_session && i < of_session->count; i++)
        warnings_add(warnings, "%s", of_session->items[i]);
}
