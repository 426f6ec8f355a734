/* Questions about a session that need no download. */
#include "server/http/handlers/common.h"
#include "server/http/work.h"
#include "server/queries/summary.h"
#include "server/sessions/contents.h"

struct summary_job {
    struct summary *summary;
    enum summary_progress progress;
    struct buffer json;
};

static void release_job(void *state)
{
    struct summary_job *job = state;
    WITH_STATE_LOCK;
    summary_close(job->summary);
    buffer_free(&job->json);
    free(job);
}

static void work_on_summary(struct request *request)
{
    struct summary_job *job = request->state;
    job->progress = summary_step(job->summary, &job->json, &request->error);
}

static void reply_if_done(struct request *request)
{
    struct summary_job *job = request->state;
    if (job->progress == SUMMARY_GOES_ON)
        request_work(request, work_on_summary, reply_if_done);
    else if (job->progress == SUMMARY_DONE)
        reply_json(request, MHD_HTTP_OK, &job->json);
    else
        reply_error(request);
}

void handle_summary(struct request *request)
{
    struct question question;
    struct selection selection;
    struct question_text text = {request_query(request, "field"), request_query(request, "top"),
                                 request_query(request, "quantiles"), request_query(request, "interval")};
    if (!question_parse(&question, &text, &request->error)) {
        reply_error(request);
        return;
    }
    if (!bind_session(request) || !query_selection(request, &selection))
        return;
    struct summary_job *job = request->state = allocate_zeroed(sizeof *job);
    request->release_state = release_job;
    state_lock();
    job->summary = summary_open(request->session, &selection, &question);
    state_unlock();
    reply_if_done(request);
}

void handle_session_providers(struct request *request)
{
    if (!bind_session(request))
        return;
    WITH_STATE_LOCK;
    session_catch_up(request->session);
    event_type_list types;
    session_types(request->session, &types);
    schema_list schemas = {0};
    for (size_t i = 0; i < types.count; i++)
        if (types.items[i]->number >= BUILTIN_CODE_LOAD)
            ARRAY_APPEND(&schemas, &types.items[i]->schema);
    reply_providers(request, schemas.items, schemas.count);
    free(types.items);
    free(schemas.items);
}
