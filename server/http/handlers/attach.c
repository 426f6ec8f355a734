/* Adopting a process that has no agent. */
#include "server/agents/listener.h"
#include "server/attach/attachment.h"
#include "server/base/parse.h"
#include "server/http/handlers/common.h"

#define MAX_BODY_VALUES 16

static bool read_pid(struct request *request, uint64_t *pid)
{
    struct error *error = &request->error;
    AUTO_JSON *body = json_parse(&request->body, MAX_BODY_VALUES, error);
    if (!body || !json_check_object(NULL, body, (const char *const[]){"pid", NULL}, error))
        return false;
    const cJSON *value = json_member(body, "pid");
    if (!value)
        return fail(error, ERROR_INVALID, "pid: it is missing; send a body such as {\"pid\":1234}");
    char digits[JSON_NUMBER_TEXT_BYTES];
    const char *text = json_string_or_integer(value, digits);
    return text ? parse_count("pid", text, 1, INT32_MAX, pid, error)
                : json_wrong_type("pid", value, "a whole number above 0", error);
}

static void reply_once_read(struct request *request)
{
    state_lock();
    bool over = code_refresh_is_over(&request->refresh, request->process);
    state_unlock();
    if (over)
        reply_process_as(request, *(const unsigned *)request->state);
}

void handle_attach(struct request *request)
{
    uint64_t pid = 0;
    bool is_new = false;
    if (read_pid(request, &pid)) {
        agent_listener_poll(); /* an agent that has connected counts, even if it has not been greeted */
        WITH_STATE_LOCK;
        struct process *process = attachment_adopt((pid_t)pid, &is_new, &request->error);
        if (process) {
            request->process = process_hold(process);
            request->refresh = (struct code_refresh){.needs_rundown = true, .began = time_now(CLOCK_MONOTONIC)};
        }
    }
    if (!request->process) {
        reply_error(request);
        return;
    }
    unsigned *status = request->state = allocate(sizeof *status);
    *status = is_new ? MHD_HTTP_CREATED : MHD_HTTP_OK;
    request_wait(request, reply_once_read);
}
