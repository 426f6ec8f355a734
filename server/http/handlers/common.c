#include "server/http/handlers/common.h"

#include "server/base/parse.h"
#include "server/http/roles.h"
#include "server/sessions/lease.h"

static void reply_ambiguous(struct request *request, const char *key)
{
    struct buffer json = {0};
    problem_begin(&json, MHD_HTTP_CONFLICT, request->error.detail);
    json_begin_array(&json, "candidates");
    for (const struct process *process = NULL; (process = process_next_candidate(key, process));)
        json_string(&json, NULL, process->id.text);
    json_end_array(&json);
    problem_finish(request, MHD_HTTP_CONFLICT, &json);
}

bool bind_process(struct request *request)
{
    if (request->process)
        return true;
    WITH_STATE_LOCK;
    struct process *process = process_find(request->parameters[0], &request->error);
    if (process)
        request->process = process_hold(process);
    else if (request->error.kind == ERROR_CONFLICT)
        reply_ambiguous(request, request->parameters[0]);
    else
        reply_error(request);
    return process != NULL;
}

static bool keep_session(struct request *request, struct session *session)
{
    if (!session) {
        reply_error(request);
        return false;
    }
    request->session = session_hold(session);
    session_renew_lease(session);
    return true;
}

bool bind_session(struct request *request)
{
    WITH_STATE_LOCK;
    struct session *session = session_find(request->parameters[0], &request->error);
    return keep_session(request, session && role_may_use(request, session) ? session : NULL);
}

bool start_session(struct request *request, struct session_spec *spec)
{
    WITH_STATE_LOCK;
    struct session *session = NULL;
    if (role_may_start(request, spec))
        session = session_create(spec, &request->error);
    else
        session_spec_clear(spec);
    if (session)
        session->owner = role_owner(request);
    return keep_session(request, session);
}

bool query_time(struct request *request, int64_t *time)
{
    const char *text = request_query(request, "at");
    *time = TIME_LATEST;
    bool valid = !text || parse_time("at", text, time, &request->error);
    if (!valid)
        reply_error(request);
    return valid;
}

bool query_selection(struct request *request, struct selection *selection)
{
    struct selection_text text = {request_query(request, "from"), request_query(request, "to"),
                                  request_query(request, "filter"), request_query(request, "after")};
    bool valid = selection_parse(selection, &text, &request->error);
    if (!valid)
        reply_error(request);
    return valid;
}

bool query_stubs(struct request *request, bool *with_stubs)
{
    const char *text = request_query(request, "stubs");
    int choice = *with_stubs ? STUBS_INDIVIDUAL : STUBS_BLOCKS;
    bool valid = !text || parse_stubs_choice("stubs", text, &choice, &request->error);
    if (!valid)
        reply_error(request);
    *with_stubs = choice == STUBS_INDIVIDUAL;
    return valid;
}

static void answer_if_fresh(struct request *request)
{
    state_lock();
    bool over = code_refresh_is_over(&request->refresh, request->process);
    state_unlock();
    if (over) {
        request->step = request->next_step;
        request->step(request);
    }
}

void when_code_is_fresh(struct request *request, bool insist_on_rundown, request_step *answer)
{
    if (!bind_process(request))
        return;
    state_lock();
    request->refresh = code_refresh_begin(request->process, insist_on_rundown);
    state_unlock();
    request->next_step = answer;
    request_wait(request, answer_if_fresh);
}

bool code_is_uncertain(const struct request *request, int64_t time)
{
    const struct code_map *map = &request->process->code;
    return code_map_in_doubt(map, time) || time < map->history.horizon ||
           (time == TIME_LATEST && !code_refresh_succeeded(&request->refresh, request->process));
}
