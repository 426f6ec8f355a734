/* A process's code as a whole: its heaps, a rundown, and the files for perf. */
#include <unistd.h>

#include "server/base/clock.h"
#include "server/base/limits.h"
#include "server/base/memory.h"
#include "server/http/handlers/common.h"
#include "server/sessions/intake.h"
#include "server/symbols/perf_export.h"

static void write_heap(struct buffer *json, const struct code_map *map, const struct code_heap *heap)
{
    uint64_t used = code_map_used_bytes(map, heap);
    json_begin_object(json, NULL);
    json_string(json, "name", heap->name);
    json_address(json, "base", heap->bounds.start);
    json_unsigned(json, "size", heap->bounds.size);
    json_unsigned(json, "used_bytes", used);
    json_unsigned(json, "unnamed_bytes", used - heap->named_bytes);
    json_unsigned(json, "ranges", heap->range_count);
    json_end_object(json);
}

static void reply_heaps(struct request *request)
{
    WITH_STATE_LOCK;
    const struct code_map *map = &request->process->code;
    struct buffer json = {0};
    json_begin_object(&json, NULL);
    json_begin_array(&json, "heaps");
    for (const struct code_heap *heap = span_tree_at_or_after(&map->heaps, 0); heap;
         heap = span_tree_after(&map->heaps, heap->key.start))
        write_heap(&json, map, heap);
    json_end_array(&json);
    json_boolean(&json, "uncertain", code_is_uncertain(request, TIME_LATEST));
    json_end_object(&json);
    reply_json(request, MHD_HTTP_OK, &json);
}

void handle_heaps(struct request *request)
{
    when_code_is_fresh(request, false, reply_heaps);
}

static void reply_rundown(struct request *request)
{
    WITH_STATE_LOCK;
    bool uncertain = code_is_uncertain(request, TIME_LATEST);
    intake_requested_rundown(request->process, !uncertain);
    struct buffer json = {0};
    json_begin_object(&json, NULL);
    json_unsigned(&json, "count", code_map_range_count(&request->process->code));
    json_boolean(&json, "uncertain", uncertain);
    json_end_object(&json);
    reply_json(request, MHD_HTTP_OK, &json);
}

void handle_rundown(struct request *request)
{
    when_code_is_fresh(request, true, reply_rundown);
}

static void add_download_headers(struct request *request, const char *prefix, const char *suffix, bool uncertain)
{
    AUTO_FREE char *disposition =
        format_string("attachment; filename=\"%s%u%s\"", prefix, request->process->pid, suffix);
    reply_add_header(request, MHD_HTTP_HEADER_CONTENT_DISPOSITION, disposition);
    reply_add_header(request, "Ringside-Uncertain", uncertain ? "true" : "false");
}

static void reply_perf_map(struct request *request)
{
    const struct code_query *query = request->state;
    struct code_snapshot snapshot;
    struct buffer text = {0};
    state_lock();
    bool uncertain = code_is_uncertain(request, query->time);
    code_snapshot_take(&snapshot, &request->process->code, query);
    state_unlock();

    perf_map_export(&text, &snapshot);
    reply_buffer(request, MHD_HTTP_OK, MEDIA_TEXT, &text);
    add_download_headers(request, "perf-", ".map", uncertain);
    WITH_STATE_LOCK;
    code_snapshot_release(&snapshot);
}

void handle_perf_map(struct request *request)
{
    struct code_query *query = request->state = allocate_zeroed(sizeof *query);
    if (query_time(request, &query->time) && query_stubs(request, &query->with_stubs))
        when_code_is_fresh(request, false, reply_perf_map);
}

struct jitdump_job {
    struct jitdump_file file;
    bool uncertain;
    bool copying;
    size_t charged; /* the file is in memory until it has been sent */
    uint32_t copy_serial;
    int64_t give_up_at; /* the request's age */
};

static void close_jitdump(struct jitdump_job *job)
{
    if (job->file.fd >= 0)
        close(job->file.fd);
    job->file.fd = -1;
}

static void release_jitdump_job(void *state)
{
    struct jitdump_job *job = state;
    close_jitdump(job);
    memory_refund(job->charged);
    free(job);
}

static void reply_jitdump_if_copied(struct request *request)
{
    struct jitdump_job *job = request->state;
    bool copied = job->copying && (int32_t)(request->process->copies_done - job->copy_serial) >= 0;
    if (job->copying && !copied && request->process->feed && request_age(request) < job->give_up_at)
        return;
    struct MHD_Response *response;
    while (!(response = MHD_create_response_from_fd64(job->file.size, job->file.fd)))
        allocate_draw_on_reserve();
    reply_with(request, MHD_HTTP_OK, MEDIA_BINARY, response);
    job->file.fd = -1;
    add_download_headers(request, "jit-", ".dump", job->uncertain);
    reply_add_header(request, "Ringside-Code-Bytes", copied ? "present" : "missing");
}

static void begin_jitdump(struct request *request)
{
    struct process *process = request->process;
    struct jitdump_job *job = request->state = allocate_zeroed(sizeof *job);
    request->release_state = release_jitdump_job;
    struct code_snapshot snapshot;
    state_lock();
    job->uncertain = code_is_uncertain(request, TIME_LATEST);
    int64_t wall_offset = clock_wall_offset();
    code_snapshot_take_history(&snapshot, &process->code);
    state_unlock();

    code_snapshot_sort_by_time(&snapshot);
    bool made = jitdump_export(&job->file, &snapshot, process->pid, wall_offset, &request->error) &&
                memory_admit(MEMORY_REPLIES, job->file.size, "this jitdump", &request->error);
    state_lock();
    code_snapshot_release(&snapshot);
    job->copy_serial = ++process->copies_asked;
    job->copying = made && process->feed && process->feed->copy_code && process->feed->copy_code(process, &job->file);
    state_unlock();
    if (!made) {
        close_jitdump(job);
        reply_error(request);
        return;
    }
    job->charged = job->file.size;
    memory_charge(job->charged);
    job->give_up_at = request_age(request) + LIMIT_AGENT_WAIT + (int64_t)job->file.copy_count * 10 * MICROSECOND;
    request->step = reply_jitdump_if_copied;
    request->step(request);
}

void handle_jitdump(struct request *request)
{
    when_code_is_fresh(request, false, begin_jitdump);
}
