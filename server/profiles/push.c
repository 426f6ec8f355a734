#include "server/profiles/push.h"

#include <stdio.h>

#include "server/base/limit_table.h"
#include "server/base/loop.h"
#include "server/base/state_lock.h"
#include "server/json/members.h"
#include "server/json/writer.h"
#include "server/profiles/profiler.h"
#include "server/profiles/pyroscope.h"

#define DEFAULT_INTERVAL (10 * SECOND)
#define LOOK_PERIOD (500 * MILLISECOND) /* for processes that have come or gone */

/* A process that is profiled. */
struct subject {
    struct process *process;
    struct profiler *profiler; /* NULL while it cannot be sampled */
    int64_t due;               /* CLOCK_MONOTONIC: when to cut, or to try again */
    bool is_cut;               /* a profile is on its way */
    char problem[sizeof((struct error){0}.detail)];
};

struct push {
    TAILQ_ENTRY(push) link;
    size_t references; /* the list's, and one for each profile that is with a worker */
    struct id id;
    char *process;
    struct profile_options options;
    int64_t interval;
    cJSON *labels;
    struct outbound *target;
    ARRAY_OF(struct subject) subjects;
    struct watcher watcher;
    uint64_t profiles;
    uint64_t lost;
    bool deleted;
};

struct shipment {
    uv_work_t work;
    struct push *push;
    struct profile *profile;
};

static TAILQ_HEAD(, push) pushes = TAILQ_HEAD_INITIALIZER(pushes);
static size_t shipments;
static bool winding_down;

static void release(struct push *push)
{
    if (--push->references > 0)
        return;
    if (push->deleted)
        outbound_cancel(push->target);
    outbound_close(push->target);
    cJSON_Delete(push->labels);
    free(push->subjects.items);
    free(push->process);
    free(push);
}

static void encode(uv_work_t *work)
{
    struct shipment *shipment = CONTAINER_OF(work, struct shipment, work);
    pyroscope_post(shipment->push->target, shipment->profile, shipment->push->labels);
    profile_destroy(shipment->profile);
}

static void after_encoding(uv_work_t *work, int status)
{
    (void)status;
    struct shipment *shipment = CONTAINER_OF(work, struct shipment, work);
    release(shipment->push);
    shipments--;
    free(shipment);
}

static void ship(struct push *push, struct subject *subject, struct profile *profile)
{
    snprintf(subject->problem, sizeof subject->problem, "%s",
             profile->warnings.count ? profile->warnings.items[0] : "");
    push->profiles += intern_set_count(&profile->stacks) > 0;
    push->lost += profile->lost;
    push->references++;
    shipments++;
    struct shipment *shipment = allocate(sizeof *shipment);
    *shipment = (struct shipment){.push = push, .profile = profile};
    uv_queue_work(loop_get(), &shipment->work, encode, after_encoding);
}

/* ---- Subjects ---- */

static void admit_processes(struct push *push)
{
    struct process *process;
    TAILQ_FOREACH (process, processes_all(), link) {
        bool is_new = process->feed && (!push->process || process_answers_to(process, push->process));
        for (size_t i = 0; is_new && i < push->subjects.count; i++)
            is_new = push->subjects.items[i].process != process;
        if (is_new)
            ARRAY_APPEND(&push->subjects, (struct subject){.process = process_hold(process)});
    }
}

static void start_subject(const struct push *push, struct subject *subject)
{
    struct error error;
    subject->profiler = profiler_start(subject->process, push->options, &error);
    if (!subject->profiler)
        snprintf(subject->problem, sizeof subject->problem, "%s", error.detail);
}

/* False when there is no more to be had from it. */
static bool tend(struct push *push, struct subject *subject, int64_t now)
{
    /* Workers that are behind get fewer and longer profiles, so memory stays bounded. */
    if (now >= subject->due && !winding_down && shipments < limits.processes) {
        subject->due = now + push->interval;
        if (subject->profiler)
            subject->is_cut |= profiler_cut(subject->profiler);
        else if (subject->process->feed)
            start_subject(push, subject);
    }
    for (struct profile *profile; subject->profiler && (profile = profiler_take(subject->profiler));) {
        subject->is_cut = false;
        ship(push, subject, profile);
    }
    if (subject->profiler && profiler_is_spent(subject->profiler)) {
        profiler_destroy(subject->profiler);
        subject->profiler = NULL;
    }
    return subject->profiler || (subject->process->feed && !winding_down);
}

static void look_again(struct watcher *watcher);

/* Every event that arrives is a change, so changes are watched only where a timer will not do. */
static void advance(struct push *push)
{
    if (!winding_down)
        admit_processes(push);
    int64_t now = time_now(CLOCK_MONOTONIC), delay = LOOK_PERIOD;
    bool awaits_profile = winding_down;
    size_t kept = 0;
    for (size_t i = 0; i < push->subjects.count; i++) {
        struct subject *subject = &push->subjects.items[i];
        if (!tend(push, subject, now)) {
            process_release(subject->process);
            continue;
        }
        delay = subject->due > now ? MIN(delay, subject->due - now) : delay;
        awaits_profile |= subject->is_cut;
        push->subjects.items[kept++] = *subject;
    }
    push->subjects.count = kept;
    if (kept == 0 || awaits_profile)
        watcher_start(&push->watcher, look_again);
    else
        watcher_stop(&push->watcher);
    if (kept > 0)
        watcher_wake_after(&push->watcher, delay);
}

static void look_again(struct watcher *watcher)
{
    WITH_STATE_LOCK;
    advance(CONTAINER_OF(watcher, struct push, watcher));
}

/* ---- Pushes ---- */

/* Opens its target. `*process` belongs to the body. */
static bool parse(struct push *model, const char **process, const cJSON *body, struct error *error)
{
    static const char *const keys[] = {"url", "headers", "process", "frequency", "mode", "interval", "labels", NULL};
    *model = (struct push){.references = 1, .interval = DEFAULT_INTERVAL, .watcher.changed = look_again};
    struct outbound_options outbound = {.headers = json_member(body, "headers"), .retry_server_errors = true};
    bool valid = json_check_object(NULL, body, keys, error) &&
                 json_read_text(NULL, json_member(body, "url"), &outbound.url, error) &&
                 (outbound.url || fail(error, ERROR_INVALID, "url: give Pyroscope's, such as http://localhost:4040")) &&
                 json_read_name(NULL, json_member(body, "process"), process, error) &&
                 profile_options_from_members(&model->options, NULL, body, error) &&
                 json_read_duration(NULL, json_member(body, "interval"), LIMIT_PUSH_MIN_INTERVAL,
                                    LIMIT_PUSH_MAX_INTERVAL, "from 100ms to 10m", &model->interval, error) &&
                 pyroscope_check_labels(json_member(body, "labels"), error);
    model->target = valid ? outbound_open(&outbound, error) : NULL;
    return model->target != NULL;
}

bool push_check(const cJSON *body, struct error *error)
{
    struct push model;
    if (!parse(&model, &(const char *){NULL}, body, error))
        return false;
    outbound_close(model.target);
    return true;
}

struct push *push_create(const cJSON *body, struct error *error)
{
    size_t count = 0;
    for (const struct push *push = NULL; (push = push_next(push));)
        count++;
    if (count == LIMIT_PUSHES) {
        error_set(error, ERROR_LIMIT, "there are %d pushes already; delete one", LIMIT_PUSHES);
        return NULL;
    }
    struct push model;
    const char *process = NULL;
    if (!parse(&model, &process, body, error))
        return NULL;
    struct push *push = allocate(sizeof *push);
    *push = model;
    push->id = id_next('u');
    push->process = process ? copy_string(process) : NULL;
    push->labels = cJSON_Duplicate(json_member(body, "labels"), true);
    TAILQ_INSERT_TAIL(&pushes, push, link);
    advance(push);
    return push;
}

struct push *push_next(const struct push *previous)
{
    return previous ? TAILQ_NEXT(previous, link) : TAILQ_FIRST(&pushes);
}

struct push *push_find(const char *id, struct error *error)
{
    struct push *push;
    TAILQ_FOREACH (push, &pushes, link)
        if (strcmp(push->id.text, id) == 0)
            return push;
    error_set(error, ERROR_NOT_FOUND, "push: none has the id \"%.64s\"", id);
    return NULL;
}

const char *push_id(const struct push *push)
{
    return push->id.text;
}

void push_write(struct buffer *json, const struct push *push)
{
    json_begin_object(json, NULL);
    json_string(json, "id", push->id.text);
    json_string(json, "process", push->process);
    profile_options_write_members(json, &push->options);
    json_duration(json, "interval", push->interval);
    json_begin_object(json, "labels");
    const cJSON *label;
    cJSON_ArrayForEach (label, push->labels)
        json_string(json, label->string, label->valuestring); /* the name has only letters and digits */
    json_end_object(json);
    json_begin_array(json, "processes");
    for (const struct subject *at = push->subjects.items; at && at < push->subjects.items + push->subjects.count;
         at++) {
        json_begin_object(json, NULL);
        json_string(json, "id", at->process->id.text);
        json_string(json, "sampler", at->profiler ? profiler_status(at->profiler)->mechanism : NULL);
        json_string(json, "error", at->problem[0] ? at->problem : NULL);
        json_end_object(json);
    }
    json_end_array(json);
    json_unsigned(json, "profiles", push->profiles);
    json_unsigned(json, "lost", push->lost);
    outbound_write(json, push->target);
    json_end_object(json);
}

static void unlist(struct push *push)
{
    watcher_stop(&push->watcher);
    for (size_t i = 0; i < push->subjects.count; i++) {
        profiler_destroy(push->subjects.items[i].profiler);
        process_release(push->subjects.items[i].process);
    }
    TAILQ_REMOVE(&pushes, push, link);
    release(push);
}

void push_delete(struct push *push)
{
    push->deleted = true;
    unlist(push);
}

void pushes_wind_down(void)
{
    winding_down = true;
    struct push *push;
    TAILQ_FOREACH (push, &pushes, link)
        advance(push);
}

bool pushes_are_busy(void)
{
    const struct push *push;
    TAILQ_FOREACH (push, &pushes, link)
        if (push->subjects.count > 0)
            return true;
    return shipments > 0;
}

void pushes_close(void)
{
    for (struct push *push = TAILQ_FIRST(&pushes), *next; push; push = next) {
        next = TAILQ_NEXT(push, link);
        unlist(push);
    }
    state_unlock();
    while (shipments > 0)
        uv_run(loop_get(), UV_RUN_ONCE);
    state_lock();
}
