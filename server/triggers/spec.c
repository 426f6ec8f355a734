#include "server/triggers/spec.h"

#include <float.h>
#include <stdio.h>

#include "server/base/limits.h"
#include "server/base/parse.h"
#include "server/json/members.h"
#include "server/json/writer.h"
#include "server/outbound/outbound.h"
#include "server/sampling/sample_events.h"
#include "server/sessions/entries.h"

#define DEFAULT_COOLDOWN (10 * SECOND)
#define DEFAULT_MAX_FIRES 100
#define DEFAULT_WINDOW (10 * SECOND)
#define DEFAULT_DURATION "30s"

static const char *const condition_names[] = {"event", "rate", "counter", "process", NULL};
static const char *const moment_names[] = {"start", "exit"};
const char *const action_names[] = {"snapshot", "record", "profile", "webhook", NULL};

/* For an object whose one key says what it is. Returns the member, and sets `*kind` to the key's index. */
static const cJSON *read_alternative(const char *field, const cJSON *object, const char *const *keys, const char *words,
                                     int *kind, struct error *error)
{
    const cJSON *found = NULL;
    int count = 0;
    if (object && !json_check_object(field, object, keys, error))
        return NULL;
    for (int index = 0; keys[index]; index++) {
        if (json_member(object, keys[index])) {
            found = json_member(object, keys[index]);
            *kind = index;
            count++;
        }
    }
    if (count != 1)
        error_set(error, ERROR_INVALID, "%s: give exactly one of %s", field, words);
    return count == 1 ? found : NULL;
}

/* ---- When ---- */

static bool read_threshold(struct condition *when, const char *within, const cJSON *object, struct error *error)
{
    const cJSON *above = json_member(object, "above"), *below = json_member(object, "below");
    if (!above == !below)
        return fail(error, ERROR_INVALID, "%s: give exactly one of above and below", within);
    when->is_below = below != NULL;
    if (when->kind == WHEN_COUNTER)
        return json_read_real(within, above ? above : below, -DBL_MAX, DBL_MAX, "such as 100", &when->threshold, error);
    return json_read_real(within, above, 0, 1e12, "of events a second", &when->threshold, error) &&
           json_read_real(within, below, DBL_MIN, 1e12, "of events a second above 0", &when->threshold, error);
}

static bool read_events(struct trigger_spec *spec, const char *within, const cJSON *object, struct error *error)
{
    spec->when.events = (struct session_spec){
        .process = spec->process ? copy_string(spec->process) : NULL,
        .max_bytes = LIMIT_SESSION_MIN_BYTES,
        .gated = true,
        .transient = true,
    };
    return entries_add(&spec->when.events, within, object, "provider", error);
}

static bool read_counter(struct condition *when, const char *within, const cJSON *object, struct error *error)
{
    const char *provider = "*", *name = NULL;
    if (!json_check_object(within, object, (const char *const[]){"provider", "name", "above", "below", NULL}, error) ||
        !json_read_name(within, json_member(object, "provider"), &provider, error) ||
        !json_read_name(within, json_member(object, "name"), &name, error))
        return false;
    if (!name)
        return fail(error, ERROR_INVALID, "%s.name: say which counter or gauge", within);
    when->provider = copy_string(provider);
    when->counter = copy_string(name);
    return read_threshold(when, within, object, error);
}

static bool read_condition(struct trigger_spec *spec, const cJSON *object, struct error *error)
{
    static const char *const rate_keys[] = {"above", "below",    "window", "provider",
                                            "level", "keywords", "filter", NULL};
    const char *const *event_keys = rate_keys + 3;
    struct condition *when = &spec->when;
    int kind, moment = 0;
    const cJSON *value =
        read_alternative("when", object, condition_names, "event, rate, counter and process", &kind, error);
    if (!value)
        return false;
    struct json_path path = json_path_of("when", value->string);
    when->kind = (enum condition_kind)kind;
    when->window = DEFAULT_WINDOW;
    switch (when->kind) {
    case WHEN_EVENT:
        return json_check_object(path.text, value, event_keys, error) && read_events(spec, path.text, value, error);
    case WHEN_RATE:
        return json_check_object(path.text, value, rate_keys, error) && read_events(spec, path.text, value, error) &&
               read_threshold(when, path.text, value, error) &&
               json_read_duration(path.text, json_member(value, "window"), 100 * MILLISECOND, 24 * 3600 * SECOND,
                                  "from 100ms to 24h", &when->window, error);
    case WHEN_COUNTER:
        return read_counter(when, path.text, value, error);
    case WHEN_PROCESS:
        break;
    }
    bool valid = json_read_choice("when", value, moment_names, COUNT_OF(moment_names), &moment, error);
    when->on_exit = moment == 1;
    return valid;
}

/* ---- Then ---- */

static void set_default(cJSON *object, const char *key, const char *text)
{
    if (json_member(object, key))
        return;
    cJSON_DeleteItemFromObjectCaseSensitive(object, key);
    cJSON_AddStringToObject(object, key, text);
}

/* The session is parsed here as it will be at each firing, so that a fault in it shows now. */
static bool check_session(struct action *action, const char *within, struct error *error)
{
    struct session_spec session;
    set_default(action->body, "store", "file");
    set_default(action->body, "duration", DEFAULT_DURATION);
    if (!session_spec_parse(&session, action->body, error))
        return json_fail_within(within, error);
    struct buffer json = {0};
    json_begin_object(&json, NULL);
    if (action->kind == ACTION_RECORD) {
        session_spec_write(&json, &session);
    } else {
        profile_options_write_members(&json, &session.profile);
        json_duration(&json, "duration", session.duration);
    }
    json_end_object(&json);
    action->description = buffer_text(&json);
    session_spec_clear(&session);
    return true;
}

static bool read_profile(struct action *action, const char *within, const cJSON *value, struct error *error)
{
    if (!json_check_object(within, value, (const char *const[]){"frequency", "mode", "duration", NULL}, error) ||
        !profile_options_from_members(&(struct profile_options){0}, within, value, error))
        return false;
    cJSON *options = cJSON_Duplicate(value, true);
    cJSON *duration = cJSON_DetachItemFromObjectCaseSensitive(options, "duration");
    action->body = cJSON_Parse("{\"providers\":[{\"name\":\"" PROFILE_PROVIDER "\"}]}");
    cJSON_AddItemToObject(action->body, "profile", options);
    if (duration)
        cJSON_AddItemToObject(action->body, "duration", duration);
    return check_session(action, within, error);
}

static bool read_webhook(struct action *action, const char *within, const cJSON *value, struct error *error)
{
    struct outbound_options options = {.url = cJSON_GetStringValue(value), .url_field = within};
    if (!options.url) {
        if (!json_check_object(within, value, (const char *const[]){"url", "headers", NULL}, error) ||
            !json_read_text(within, json_member(value, "url"), &options.url, error))
            return false;
        options =
            (struct outbound_options){.url = options.url ? options.url : "", .headers = json_member(value, "headers")};
    }
    action->webhook = outbound_open(&options, error);
    return action->webhook || (!options.url_field && json_fail_within(within, error));
}

static bool read_action(struct action *action, const char *within, const cJSON *object, struct error *error)
{
    int kind;
    const cJSON *value =
        read_alternative(within, object, action_names, "snapshot, record, profile and webhook", &kind, error);
    if (!value)
        return false;
    struct json_path path = json_path_of(within, value->string);
    const char *source = NULL;
    action->kind = (enum action_kind)kind;
    switch (action->kind) {
    case ACTION_SNAPSHOT:
        action->source = json_read_name(within, value, &source, error) ? copy_string(source) : NULL;
        return action->source != NULL;
    case ACTION_RECORD:
        if (!cJSON_IsObject(value))
            return json_wrong_type(path.text, value, "a session's body", error);
        action->body = cJSON_Duplicate(value, true);
        return check_session(action, path.text, error);
    case ACTION_PROFILE:
        return read_profile(action, path.text, value, error);
    case ACTION_WEBHOOK:
        break;
    }
    return read_webhook(action, path.text, value, error);
}

static bool read_actions(struct trigger_spec *spec, const cJSON *list, struct error *error)
{
    if (list && !cJSON_IsArray(list))
        return json_wrong_type("then", list, "an array", error);
    if (cJSON_GetArraySize(list) == 0 || cJSON_GetArraySize(list) > LIMIT_TRIGGER_ACTIONS)
        return fail(error, ERROR_INVALID, "then: give from 1 to %d of snapshot, record, profile and webhook",
                    LIMIT_TRIGGER_ACTIONS);
    const cJSON *item;
    cJSON_ArrayForEach (item, list) {
        char within[32];
        snprintf(within, sizeof within, "then[%zu]", spec->actions.count);
        ARRAY_APPEND(&spec->actions, (struct action){0});
        if (!read_action(&spec->actions.items[spec->actions.count - 1], within, item, error))
            return false;
    }
    return true;
}

/* ---- The whole ---- */

static bool read_max_fires(const cJSON *value, uint64_t *count, struct error *error)
{
    char digits[JSON_NUMBER_TEXT_BYTES];
    const char *text = json_string_or_integer(value, digits);
    return text ? parse_count("max_fires", text, 1, LIMIT_TRIGGER_FIRES, count, error)
                : !value || json_wrong_type("max_fires", value, "a number", error);
}

bool trigger_spec_parse(struct trigger_spec *spec, const cJSON *body, struct error *error)
{
    static const char *const keys[] = {"name", "process", "when", "then", "cooldown", "max_fires", NULL};
    *spec = (struct trigger_spec){.cooldown = DEFAULT_COOLDOWN, .max_fires = DEFAULT_MAX_FIRES};
    const char *name = NULL, *process = NULL;
    if (!json_check_object(NULL, body, keys, error) || !json_read_name(NULL, json_member(body, "name"), &name, error) ||
        !json_read_name(NULL, json_member(body, "process"), &process, error))
        return false;
    if (name && strlen(name) > LIMIT_TRIGGER_NAME_BYTES)
        return fail(error, ERROR_INVALID, "name: a trigger's has at most %d bytes", LIMIT_TRIGGER_NAME_BYTES);
    spec->name = name ? copy_string(name) : NULL;
    spec->process = process ? copy_string(process) : NULL;
    bool valid = read_condition(spec, json_member(body, "when"), error) &&
                 json_read_duration(NULL, json_member(body, "cooldown"), 0, LIMIT_SESSION_DURATION, "of at most a year",
                                    &spec->cooldown, error) &&
                 read_max_fires(json_member(body, "max_fires"), &spec->max_fires, error) &&
                 read_actions(spec, json_member(body, "then"), error);
    if (!valid)
        trigger_spec_clear(spec);
    return valid;
}

void trigger_spec_clear(struct trigger_spec *spec)
{
    for (size_t i = 0; i < spec->actions.count; i++) {
        struct action *action = &spec->actions.items[i];
        free(action->source);
        cJSON_Delete(action->body);
        free(action->description);
        outbound_close(action->webhook);
    }
    free(spec->actions.items);
    session_spec_clear(&spec->when.events);
    free(spec->when.provider);
    free(spec->when.counter);
    free(spec->name);
    free(spec->process);
    *spec = (struct trigger_spec){0};
}

static void write_condition(struct buffer *json, const struct condition *when, const struct session_spec *events)
{
    if (when->kind == WHEN_PROCESS) {
        json_string(json, condition_names[when->kind], moment_names[when->on_exit]);
        return;
    }
    json_begin_object(json, condition_names[when->kind]);
    if (when->kind == WHEN_COUNTER) {
        json_string(json, "provider", when->provider);
        json_string(json, "name", when->counter);
    } else {
        entries_write_members(json, events, 0, "provider");
    }
    if (when->kind != WHEN_EVENT)
        json_real(json, when->is_below ? "below" : "above", when->threshold);
    if (when->kind == WHEN_RATE)
        json_duration(json, "window", when->window);
    json_end_object(json);
}

static void write_action(struct buffer *json, const struct action *action)
{
    const char *key = action_names[action->kind];
    json_begin_object(json, NULL);
    if (action->source) {
        json_string(json, key, action->source);
    } else if (action->description) {
        json_raw(json, key, action->description);
    } else {
        json_begin_object(json, key);
        outbound_write(json, action->webhook);
        json_end_object(json);
    }
    json_end_object(json);
}

void trigger_spec_write(struct buffer *json, const struct trigger_spec *spec, const struct session_spec *events)
{
    json_string(json, "name", spec->name);
    json_string(json, "process", spec->process);
    json_begin_object(json, "when");
    write_condition(json, &spec->when, events);
    json_end_object(json);
    json_begin_array(json, "then");
    for (size_t i = 0; i < spec->actions.count; i++)
        write_action(json, &spec->actions.items[i]);
    json_end_array(json);
    json_duration(json, "cooldown", spec->cooldown);
    json_unsigned(json, "max_fires", spec->max_fires);
}
