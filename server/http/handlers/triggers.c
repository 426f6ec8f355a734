/* Creating, listing and deleting triggers. */
#include "server/base/limits.h"
#include "server/http/handlers/common.h"
#include "server/triggers/trigger.h"

/* With the lock. */
static void reply_trigger(struct request *request, unsigned status, struct trigger *trigger)
{
    struct buffer json = {0};
    trigger_write(&json, trigger);
    reply_json(request, status, &json);
}

static void release_trigger(void *trigger)
{
    WITH_STATE_LOCK;
    trigger_release(trigger);
}

static void reply_if_in_force(struct request *request)
{
    struct trigger *trigger = request->state;
    if (!trigger_is_in_force(trigger))
        return;
    WITH_STATE_LOCK;
    AUTO_FREE char *location = format_string("/v1/triggers/%s", trigger->id.text);
    reply_trigger(request, MHD_HTTP_CREATED, trigger);
    reply_add_header(request, MHD_HTTP_HEADER_LOCATION, location);
}

static bool create_trigger(struct request *request, struct trigger_spec *spec)
{
    WITH_STATE_LOCK;
    struct trigger *trigger = trigger_create(spec, &request->error);
    request->state = trigger ? trigger_hold(trigger) : NULL;
    request->release_state = release_trigger;
    return trigger != NULL;
}

void handle_create_trigger(struct request *request)
{
    AUTO_JSON *body = json_parse(&request->body, LIMIT_BODY_BYTES, &request->error);
    struct trigger_spec spec;
    if (body && trigger_spec_parse(&spec, body, &request->error) && create_trigger(request, &spec))
        request_wait(request, reply_if_in_force);
    else
        reply_error(request);
}

void handle_triggers(struct request *request)
{
    WITH_STATE_LOCK;
    struct buffer json = {0};
    json_begin_object(&json, NULL);
    json_begin_array(&json, "triggers");
    struct trigger *trigger;
    TAILQ_FOREACH (trigger, triggers_all(), link)
        trigger_write(&json, trigger);
    json_end_array(&json);
    json_end_object(&json);
    reply_json(request, MHD_HTTP_OK, &json);
}

void handle_trigger(struct request *request)
{
    WITH_STATE_LOCK;
    struct trigger *trigger = trigger_find(request->parameters[0], &request->error);
    if (trigger)
        reply_trigger(request, MHD_HTTP_OK, trigger);
    else
        reply_error(request);
}

void handle_delete_trigger(struct request *request)
{
    WITH_STATE_LOCK;
    struct trigger *trigger = trigger_find(request->parameters[0], &request->error);
    if (trigger) {
        trigger_delete(trigger);
        reply_empty(request);
    } else {
        reply_error(request);
    }
}
