/* Changing what a running session takes. */
#include "server/base/limits.h"
#include "server/http/handlers/common.h"
#include "server/sessions/entries.h"

static void reply_if_in_force(struct request *request)
{
    state_lock();
    bool over = session_change_is_over(request->session, request_age(request) > LIMIT_AGENT_WAIT);
    state_unlock();
    if (over)
        reply_session(request, MHD_HTTP_OK);
}

static bool change_providers(struct request *request, const cJSON *body)
{
    struct error *error = &request->error;
    if (!json_check_object(NULL, body, (const char *const[]){"providers", NULL}, error))
        return false;
    if (!json_member(body, "providers"))
        return fail(error, ERROR_INVALID, "providers: give the entries that take the place of the present ones");
    struct session_spec change = {.wait = request->session->spec.wait, .stacks = request->session->spec.stacks};
    bool changed = entries_parse(&change, json_member(body, "providers"), error);
    WITH_STATE_LOCK;
    changed = changed && session_change_entries(request->session, &change, error);
    entries_clear(&change);
    return changed;
}

void handle_change_session(struct request *request)
{
    if (!bind_session(request))
        return;
    AUTO_JSON *body = json_parse(&request->body, LIMIT_BODY_BYTES, &request->error);
    if (body && change_providers(request, body))
        request_wait(request, reply_if_in_force);
    else
        reply_error(request);
}
