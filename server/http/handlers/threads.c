/* The names of threads, of one process or of all in a session. */
#include "server/agents/requests.h"
#include "server/base/limits.h"
#include "server/http/handlers/common.h"
#include "server/http/work.h"
#include "server/sessions/contents.h"

struct inquiry {
    origin_list origins; /* a reference to each */
    uint32_t serial;
    bool all_answered;
    struct buffer json;
};

static void release_inquiry(void *state)
{
    struct inquiry *inquiry = state;
    for (size_t i = 0; i < inquiry->origins.count; i++)
        origin_release(inquiry->origins.items[i]);
    free(inquiry->origins.items);
    buffer_free(&inquiry->json);
    free(inquiry);
}

static void write_threads(struct buffer *json, struct origin *origin)
{
    size_t count;
    AUTO_FREE struct thread_name *threads = origin_copy_threads(origin, &count);
    for (size_t i = 0; i < count; i++) {
        json_begin_object(json, NULL);
        json_string(json, "process", origin->id.text);
        json_unsigned(json, "pid", origin->pid);
        json_unsigned(json, "tid", threads[i].tid);
        json_string(json, "name", threads[i].text);
        json_end_object(json);
    }
}

static void write_reply(struct request *request)
{
    struct inquiry *inquiry = request->state;
    json_begin_object(&inquiry->json, NULL);
    json_begin_array(&inquiry->json, "threads");
    for (size_t i = 0; i < inquiry->origins.count; i++)
        write_threads(&inquiry->json, inquiry->origins.items[i]);
    json_end_array(&inquiry->json);
    json_boolean(&inquiry->json, "uncertain", !inquiry->all_answered);
    json_end_object(&inquiry->json);
}

static void send_reply(struct request *request)
{
    reply_json(request, MHD_HTTP_OK, &((struct inquiry *)request->state)->json);
}

static void reply_once_named(struct request *request)
{
    struct inquiry *inquiry = request->state;
    state_lock();
    inquiry->all_answered = links_have_named_threads(inquiry->origins.items, inquiry->origins.count, inquiry->serial);
    state_unlock();
    if (inquiry->all_answered || request_age(request) > LIMIT_AGENT_WAIT)
        request_work(request, write_reply, send_reply);
}

/* With the lock. Takes over the list. */
static void inquire(struct request *request, origin_list origins)
{
    struct inquiry *inquiry = request->state = allocate_zeroed(sizeof *inquiry);
    request->release_state = release_inquiry;
    inquiry->origins = origins;
    for (size_t i = 0; i < origins.count; i++)
        origin_hold(origins.items[i]);
    inquiry->serial = links_name_threads(origins.items, origins.count);
}

void handle_process_threads(struct request *request)
{
    if (!bind_process(request))
        return;
    origin_list origins = {0};
    ARRAY_APPEND(&origins, request->process->origin);
    state_lock();
    inquire(request, origins);
    state_unlock();
    request_wait(request, reply_once_named);
}

void handle_session_threads(struct request *request)
{
    if (!bind_session(request))
        return;
    origin_list origins = {0};
    state_lock();
    session_origins(request->session, &origins);
    inquire(request, origins);
    state_unlock();
    request_wait(request, reply_once_named);
}
