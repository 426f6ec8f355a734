#include "server/http/work.h"

#include "server/base/limits.h"
#include "server/base/log.h"
#include "server/http/reply.h"
#include "server/http/routes.h"

struct request_work {
    uv_work_t handle;
    request_step *work;
    request_step *then;
    bool running;
    bool cancelled;
    bool connection_gone;

    /* Of a produced body. One part is sent while the next is made. */
    body_producer *produce;
    const char *media_type;
    char *disposition;
    struct buffer made; /* these two are the worker's while it runs */
    enum production production;
    struct buffer sending;
    size_t sent;
};

/*
 * The count that LIMIT_WORKING_REQUESTS bounds, or NULL. Stalled downloads must not blind an operator, nor waste a
 * profile that a host has been sampled for; the limits on samplers bound those.
 */
static size_t *count_for(const struct route *route)
{
    static size_t scrapes, others;
    return route->access == ROUTE_OBSERVES ? NULL : route->handle == handle_metrics ? &scrapes : &others;
}

static void run_work(uv_work_t *handle)
{
    struct request *request = handle->data;
    if (!load_relaxed(&request->work->cancelled))
        request->work->work(request);
}

static void after_work(uv_work_t *handle, int status)
{
    (void)status;
    struct request *request = handle->data;
    request->work->running = false;
    if (request->work->connection_gone) {
        request_destroy(request);
        return;
    }
    if (request->phase == REQUEST_WORKING)
        request->work->then(request);
    if (request->phase != REQUEST_WORKING)
        request_resume(request);
}

static void queue(struct request *request)
{
    request->work->running = true;
    request->work->handle.data = request;
    uv_queue_work(loop_get(), &request->work->handle, run_work, after_work);
}

static bool admit(struct request *request)
{
    if (request->work)
        return true;
    size_t *count = count_for(request->route);
    if (count && *count == LIMIT_WORKING_REQUESTS) {
        reply_problem(request, MHD_HTTP_TOO_MANY_REQUESTS,
                      "%d %s are under way, which is the limit; try again when one has ended", LIMIT_WORKING_REQUESTS,
                      request->route->handle == handle_metrics ? "scrapes" : "downloads and queries");
        return false;
    }
    if (count)
        ++*count;
    request->work = allocate_zeroed(sizeof *request->work);
    return true;
}

void request_work(struct request *request, request_step *work, request_step *then)
{
    if (!admit(request))
        return;
    request->phase = REQUEST_WORKING;
    request->work->work = work;
    request->work->then = then;
    queue(request);
}

bool request_end_work(struct request *request)
{
    struct request_work *work = request->work;
    if (!work)
        return true;
    if (work->running) {
        store_relaxed(&work->cancelled, true);
        work->connection_gone = true;
        return false;
    }
    buffer_free(&work->made);
    buffer_free(&work->sending);
    free(work->disposition);
    free(work);
    size_t *count = count_for(request->route);
    if (count)
        --*count;
    return true;
}

/* ---- A produced body ---- */

static void produce_part(struct request *request)
{
    request->work->production = request->work->produce(request, &request->work->made);
}

/* False if the worker is not done with it. */
static bool take_next_part(struct request *request)
{
    struct request_work *work = request->work;
    if (work->running)
        return false;
    struct buffer spent = work->sending;
    work->sending = work->made;
    work->sent = 0;
    work->made = spent;
    work->made.length = 0;
    if (work->production == PRODUCTION_MORE)
        queue(request);
    return true;
}

static ssize_t read_body(void *context, uint64_t position, char *bytes, size_t room)
{
    (void)position;
    struct request *request = context;
    struct request_work *work = request->work;
    if (request->phase == REQUEST_ABANDONED)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    while (work->sent == work->sending.length) {
        if (!take_next_part(request)) {
            request_suspend(request);
            return 0;
        }
        if (work->running || work->sending.length > 0)
            continue;
        if (work->production == PRODUCTION_DONE)
            return MHD_CONTENT_READER_END_OF_STREAM;
        log_warning("a download was cut off: %s", request->error.detail);
        return MHD_CONTENT_READER_END_WITH_ERROR;
    }
    size_t size = MIN(work->sending.length - work->sent, room);
    memcpy(bytes, work->sending.bytes + work->sent, size);
    work->sent += size;
    return (ssize_t)size;
}

static void begin_reply(struct request *request)
{
    struct request_work *work = request->work;
    if (work->production == PRODUCTION_FAILED) {
        reply_error(request);
        return;
    }
    reply_chunked(request, work->media_type, read_body);
    if (work->disposition)
        reply_add_header(request, "Content-Disposition", work->disposition);
}

void reply_produced(struct request *request, const char *media_type, const char *file_name, body_producer *produce)
{
    if (!admit(request))
        return;
    request->work->produce = produce;
    request->work->media_type = media_type;
    request->work->disposition = file_name ? format_string("attachment; filename=\"%s\"", file_name) : NULL;
    request_work(request, produce_part, begin_reply);
}
