#include "server/http/request.h"

#include "server/base/state_lock.h"
#include "server/http/connection.h"
#include "server/http/server.h"
#include "server/http/work.h"
#include "server/metrics/server_metrics.h"

#define WAIT_TICK (100 * MILLISECOND)

static LIST_HEAD(, request) requests;
static size_t request_count;

struct request *request_create(struct MHD_Connection *connection)
{
    struct request *request = allocate_zeroed(sizeof *request);
    request->connection = connection;
    request->began = time_now(CLOCK_MONOTONIC);
    LIST_INSERT_HEAD(&requests, request, entry);
    request_count++;
    return request;
}

void request_destroy(struct request *request)
{
    watcher_stop(&request->watcher);
    /* Its work may outlast its connection. */
    request->connection = NULL;
    if (!request_end_work(request))
        return;
    metrics_count_request(request->status);
    text_block_release(request->block);
    event_stream_close(request->stream);
    if (request->response)
        MHD_destroy_response(request->response);
    if (request->state)
        (request->release_state ? request->release_state : free)(request->state);
    if (request->process || request->session) {
        WITH_STATE_LOCK;
        process_release(request->process);
        session_release(request->session);
    }
    for (size_t i = 0; i < MAX_PATH_PARAMETERS; i++)
        free(request->parameters[i]);
    for (size_t i = 0; i < request->query.count; i++) {
        free(request->query.items[i].name);
        free(request->query.items[i].value);
    }
    free(request->query.items);
    buffer_free(&request->body);
    LIST_REMOVE(request, entry);
    request_count--;
    free(request);
}

void requests_visit(request_step *visit)
{
    struct request *request;
    LIST_FOREACH (request, &requests, entry)
        visit(request);
}

void requests_abandon_all(void)
{
    requests_visit(request_abandon);
}

size_t requests_open(void)
{
    return request_count;
}

const char *request_header(const struct request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

const char *request_query(const struct request *request, const char *name)
{
    for (size_t i = 0; i < request->query.count; i++)
        if (strcmp(request->query.items[i].name, name) == 0)
            return request->query.items[i].value;
    return NULL;
}

int64_t request_age(const struct request *request)
{
    return time_now(CLOCK_MONOTONIC) - request->began;
}

int request_socket(const struct request *request)
{
    return MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

void request_suspend(struct request *request)
{
    if (!request->suspended)
        MHD_suspend_connection(request->connection);
    request->suspended = true;
    connection_note_suspension(request);
}

void request_resume(struct request *request)
{
    if (!request->suspended)
        return;
    request->suspended = false;
    MHD_resume_connection(request->connection);
    http_server_wake();
}

void request_abandon(struct request *request)
{
    request->phase = REQUEST_ABANDONED;
    watcher_stop(&request->watcher);
    request_resume(request);
}

static void take_step(struct watcher *watcher)
{
    struct request *request = CONTAINER_OF(watcher, struct request, watcher);
    request->step(request);
    if (request->phase == REQUEST_WAITING) {
        watcher_wake_after(watcher, WAIT_TICK);
        return;
    }
    watcher_stop(watcher);
    request_resume(request);
}

void request_wait(struct request *request, request_step *step)
{
    request->phase = REQUEST_WAITING;
    request->step = step;
    watcher_start(&request->watcher, take_step);
    take_step(&request->watcher);
}
