/* What every thread of a process is doing now. */
#include "server/http/handlers/common.h"
#include "server/http/work.h"
#include "server/naming/namer.h"
#include "server/stacks/json.h"

/* A running thread gives its stack after so much processor time at the most. */
#define FREQUENCY 1000

struct thread_stack {
    uint32_t tid;
    uint32_t stack;
    bool blocked;
};

struct snapshot {
    struct process *process; /* the request holds it */
    struct sampler *sampler;
    struct sampler_status status; /* once it has finished */
    bool has_paused;
    ARRAY_OF(struct thread_stack) threads;
    uint32_t last_stack;
    struct buffer json;
};

static void release_snapshot(void *state)
{
    struct snapshot *snapshot = state;
    WITH_STATE_LOCK;
    sampler_destroy(snapshot->sampler);
    free(snapshot->threads.items);
    buffer_free(&snapshot->json);
    free(snapshot);
}

static void take(void *context, const struct sample *sample)
{
    struct snapshot *snapshot = context;
    struct thread_stack thread = {sample->tid, stack_intern(snapshot->process, sample), sample->blocked};
    ARRAY_APPEND(&snapshot->threads, thread);
    snapshot->last_stack = MAX(snapshot->last_stack, thread.stack);
}

static int compare_tids(const void *a, const void *b)
{
    uint32_t first = ((const struct thread_stack *)a)->tid, second = ((const struct thread_stack *)b)->tid;
    return (first > second) - (first < second);
}

static void write_reply(struct request *request)
{
    struct snapshot *snapshot = request->state;
    struct origin *origin = snapshot->process->origin;
    struct buffer *json = &snapshot->json;
    if (snapshot->threads.count > 0)
        qsort(snapshot->threads.items, snapshot->threads.count, sizeof *snapshot->threads.items, compare_tids);
    json_begin_object(json, NULL);
    json_string(json, "process", origin->id.text);
    json_time(json, "time", snapshot->status.began);
    json_string(json, "sampler", snapshot->status.mechanism);
    json_begin_array(json, "warnings");
    for (size_t i = 0; i < snapshot->status.warning_count; i++)
        json_string(json, NULL, snapshot->status.warnings[i]);
    if (snapshot->has_paused)
        json_string(json, NULL, SAMPLER_PAUSED);
    if (snapshot->status.lost > 0)
        json_string(json, NULL, "there was no room for some of the stacks, so threads may be missing");
    json_end_array(json);
    json_begin_array(json, "threads");
    for (size_t i = 0; i < snapshot->threads.count; i++) {
        const struct thread_stack *thread = &snapshot->threads.items[i];
        struct thread_name name = origin_thread_name(origin, thread->tid);
        json_begin_object(json, NULL);
        json_unsigned(json, "tid", thread->tid);
        json_string(json, "name", name.text[0] ? name.text : NULL);
        json_string(json, "state", thread->blocked ? "blocked" : "running");
        stack_write_json(json, origin->stacks, thread->stack);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

static void send_reply(struct request *request)
{
    reply_json(request, MHD_HTTP_OK, &((struct snapshot *)request->state)->json);
}

static void reply_once_named(struct request *request)
{
    struct snapshot *snapshot = request->state;
    const struct process *process = snapshot->process;
    state_lock();
    snapshot->status = *sampler_status(snapshot->sampler);
    snapshot->has_paused = sampler_pauses(snapshot->sampler) > 0;
    bool finished = snapshot->status.state == SAMPLER_FINISHED;
    if (finished)
        stack_intern_hurry(snapshot->process);
    state_unlock();
    if (!finished || !stack_store_is_settled(process->origin->stacks, snapshot->last_stack))
        return;
    if (snapshot->status.process_exited && snapshot->threads.count == 0) {
        error_set(&request->error, ERROR_CONFLICT, "%s (pid %u) has exited", process->name, process->pid);
        reply_error(request);
    } else if (snapshot->status.failed) {
        request->error = snapshot->status.failure;
        reply_error(request);
    } else {
        request_work(request, write_reply, send_reply);
    }
}

void handle_stacks(struct request *request)
{
    if (!bind_process(request))
        return;
    struct snapshot *snapshot = request->state = allocate_zeroed(sizeof *snapshot);
    request->release_state = release_snapshot;
    snapshot->process = request->process;
    struct sampler_request once = {SAMPLER_WALL, FREQUENCY, take, snapshot, .once = true};
    state_lock();
    snapshot->sampler = sampler_start(request->process, &once, &request->error);
    state_unlock();
    if (snapshot->sampler)
        request_wait(request, reply_once_named);
    else
        reply_error(request);
}
