#include "server/config/sections.h"

#include <stdio.h>

#include "server/base/parse.h"
#include "server/filters/advice.h"
#include "server/json/members.h"
#include "server/json/writer.h"
#include "server/sessions/entries.h"

/* A body in the making, with the line that each of its members came from. */
struct body {
    const struct config_file *file;
    const struct config_section *section;
    struct error *error;
    const struct config_entry *entry; /* that is being added */
    cJSON *json;
    ARRAY_OF(struct origin_of_member {
        struct json_path path;
        const struct config_entry *entry;
    })
    origins;
};

/* An object in it. */
struct place {
    cJSON *json;
    struct json_path path;
};

static bool is_among(const char *key, const char *const *keys)
{
    while (*keys && strcmp(*keys, key) != 0)
        keys++;
    return *keys != NULL;
}

bool config_fail_on_key(const struct config_file *file, const struct config_entry *entry, const char *const *keys,
                        struct error *error)
{
    AUTO_BUFFER list = {0};
    for (; *keys; keys++)
        buffer_printf(&list, "%s%s", list.length == 0 ? "" : keys[1] ? ", " : " or ", *keys);
    return config_fail(file, entry->line, error, "%.64s: unknown key; use %s", entry->key, buffer_text(&list));
}

static bool refuse(const struct body *body, const char *cause)
{
    return config_fail(body->file, body->entry->line, body->error, "%.64s: %s", body->entry->key, cause);
}

static struct json_path note_member(struct body *body, struct place place, const char *key)
{
    struct json_path path = json_path_of(place.path.text[0] ? place.path.text : NULL, key);
    ARRAY_APPEND(&body->origins, ((struct origin_of_member){path, body->entry}));
    return path;
}

static bool set(struct body *body, struct place place, const char *key, cJSON *value)
{
    if (json_member(place.json, key)) {
        cJSON_Delete(value);
        return refuse(body, "the key stands twice");
    }
    note_member(body, place, key);
    return cJSON_AddItemToObject(place.json, key, value);
}

static bool set_text(struct body *body, struct place place, const char *key)
{
    return set(body, place, key, cJSON_CreateString(body->entry->value));
}

/* It is made if it is not there. `json` is NULL if the member is something else. */
static struct place object_in(struct body *body, struct place place, const char *key)
{
    cJSON *found = (cJSON *)json_member(place.json, key);
    found = found ? found : cJSON_AddObjectToObject(place.json, key);
    return (struct place){cJSON_IsObject(found) ? found : NULL, note_member(body, place, key)};
}

/* The last object of an array, which is a new one if `is_new` or if there is none. */
static struct place last_in(struct body *body, struct place place, const char *key, bool is_new)
{
    cJSON *array = (cJSON *)json_member(place.json, key);
    array = array ? array : cJSON_AddArrayToObject(place.json, key);
    if (is_new || !array->child)
        cJSON_AddItemToArray(array, cJSON_CreateObject());
    char name[48];
    int index = cJSON_GetArraySize(array) - 1;
    snprintf(name, sizeof name, "%s[%d]", key, index);
    return (struct place){cJSON_GetArrayItem(array, index), note_member(body, place, name)};
}

/* The API's errors begin with a path. The longest known part of it says which line is meant. */
static bool blame_a_line(struct body *body)
{
    const char *detail = body->error->detail, *cause = strstr(detail, ": ");
    const struct origin_of_member *best = NULL;
    for (size_t i = 0; i < body->origins.count; i++) {
        const struct origin_of_member *origin = &body->origins.items[i];
        size_t length = strlen(origin->path.text);
        if (strncmp(detail, origin->path.text, length) == 0 && detail[length] && strchr(":.[", detail[length]) &&
            (!best || length > strlen(best->path.text)))
            best = origin;
    }
    if (!best || !cause)
        return config_fail(body->file, body->section->line, body->error, "%s", detail);
    return config_fail(body->file, best->entry->line, body->error, "%.64s%s", best->entry->key, cause);
}

static struct place begin_body(struct body *body)
{
    body->json = cJSON_CreateObject();
    cJSON_AddStringToObject(body->json, "name", body->section->name);
    return (struct place){body->json, {""}};
}

static void clear_body(struct body *body)
{
    cJSON_Delete(body->json);
    free(body->origins.items);
}

/* ---- Sessions ---- */

/* A `provider` begins an entry. Keys above the first are its own, but would seem to be for all if there were more. */
static bool add_provider(struct body *body, struct place session)
{
    const cJSON *first = cJSON_GetArrayItem(json_member(session.json, "providers"), 0);
    bool is_first = !json_member(first, "name");
    if (strchr(body->entry->value, ','))
        return refuse(body, "give each provider a line of its own");
    if (!is_first && strcmp(first->child->string, "name") != 0)
        return refuse(body, "with several, put each level, filter and so on below the provider that it is for");
    return set_text(body, last_in(body, session, "providers", !is_first), "name");
}

static bool fail_on_session_key(struct body *body)
{
    ARRAY_OF(const char *) keys = {0};
    ARRAY_APPEND(&keys, "provider");
    for (const char *const *key = entry_keys + 1; *key; key++)
        ARRAY_APPEND(&keys, *key);
    for (const char *const *key = session_keys; *key; key++)
        if (strcmp(*key, "name") != 0 && strcmp(*key, "providers") != 0)
            ARRAY_APPEND(&keys, *key);
    ARRAY_APPEND(&keys, NULL);
    config_fail_on_key(body->file, body->entry, keys.items, body->error);
    free(keys.items);
    return false;
}

/* `key` may be as "profile.frequency". */
static bool add_to_session(struct body *body, struct place session, const char *key)
{
    if (strcmp(key, "provider") == 0)
        return add_provider(body, session);
    if (is_among(key, entry_keys + 1))
        return set_text(body, last_in(body, session, "providers", false), key);
    const char *dot = strchrnul(key, '.');
    AUTO_FREE char *outer = format_string("%.*s", (int)(dot - key), key);
    if (!is_among(outer, session_keys) || strcmp(outer, "providers") == 0)
        return fail_on_session_key(body);
    bool truth;
    if (*dot) {
        struct place inner = object_in(body, session, outer);
        return inner.json ? set_text(body, inner, dot + 1) : refuse(body, "give either the key or its parts");
    }
    bool is_name = strcmp(key, "process") == 0 || strcmp(key, "name") == 0;
    return !is_name && config_read_boolean(body->entry->value, &truth)
               ? set(body, session, key, cJSON_CreateBool(truth))
               : set_text(body, session, key);
}

bool config_parse_session(const struct config_file *file, const struct config_section *section,
                          struct session_spec *spec, struct error *error)
{
    CLEANUP(clear_body) struct body body = {file, section, error, NULL, NULL, {0}};
    struct place session = begin_body(&body);
    for (size_t i = 0; i < section->entries.count; i++) {
        body.entry = &section->entries.items[i];
        if (strcmp(body.entry->key, "name") == 0 ? !fail_on_session_key(&body)
                                                 : !add_to_session(&body, session, body.entry->key))
            return false;
    }
    return session_spec_parse(spec, body.json, error) || blame_a_line(&body);
}

/* ---- Triggers ---- */

/* The first three stand in the body itself; then come those of conditions, and actions. */
static const char *const trigger_keys[] = {"process",  "cooldown", "max_fires", "when",    "provider", "level",
                                           "keywords", "filter",   "counter",   "above",   "below",    "window",
                                           "snapshot", "record",   "profile",   "webhook", NULL};
#define CONDITION_KEYS (trigger_keys + 3)

/* Sets `*condition` to the object for its details; for a start or an exit there is none. */
static bool add_when(struct body *body, struct place trigger, struct place *condition)
{
    static const char *const words[] = {"event", "rate", "counter", "start", "exit"};
    int word;
    if (json_member(trigger.json, "when"))
        return refuse(body, "the key stands twice");
    if (!parse_choice("when", body->entry->value, words, COUNT_OF(words), &word, body->error))
        return config_fail(body->file, body->entry->line, body->error, "%s", body->error->detail);
    struct place when = object_in(body, trigger, "when");
    if (word >= 3)
        return set_text(body, when, "process");
    *condition = object_in(body, when, words[word]);
    return true;
}

static bool add_header(struct body *body, struct place webhook)
{
    const char *line = body->entry->value, *colon = strchr(line, ':');
    if (!colon)
        return refuse(body, "expected NAME: VALUE");
    AUTO_FREE char *name = format_string("%.*s", (int)(colon - line), line);
    return set(body, object_in(body, webhook, "headers"), name,
               cJSON_CreateString(colon + 1 + strspn(colon + 1, " \t")));
}

/* `record = 30s` begins an action, and `record.level = info` below it adds to that. */
static bool add_action(struct body *body, struct place trigger, const char *kind, const char *detail)
{
    struct place action = last_in(body, trigger, "then", !detail);
    bool is_webhook = strcmp(kind, "webhook") == 0;
    if (detail && !json_member(action.json, kind))
        return refuse(body, "it must follow the line of its action, such as `record = 30s`");
    if (strcmp(kind, "snapshot") == 0)
        return detail ? refuse(body, "a snapshot has no details") : set_text(body, action, kind);
    struct place details = object_in(body, action, kind);
    if (!detail)
        return set_text(body, details, is_webhook ? "url" : "duration");
    if (is_webhook)
        return strcmp(detail, "header") == 0 ? add_header(body, details)
                                             : refuse(body, "unknown key; use webhook.header");
    return strcmp(kind, "record") == 0 ? add_to_session(body, details, detail) : set_text(body, details, detail);
}

static bool add_to_trigger(struct body *body, struct place trigger, struct place condition)
{
    const char *key = body->entry->key, *dot = strchrnul(key, '.');
    AUTO_FREE char *outer = format_string("%.*s", (int)(dot - key), key);
    if (is_among(outer, action_names))
        return add_action(body, trigger, outer, *dot ? dot + 1 : NULL);
    if (!is_among(key, trigger_keys))
        return config_fail_on_key(body->file, body->entry, trigger_keys, body->error);
    if (!is_among(key, CONDITION_KEYS))
        return set_text(body, trigger, key);
    if (!condition.json)
        return refuse(body, "a start or an exit has no such detail");
    return set_text(body, condition, strcmp(key, "counter") == 0 ? "name" : key);
}

static bool has_session(const struct config_file *file, const char *name, struct nearest *nearest)
{
    *nearest = (struct nearest){.wanted = name};
    for (size_t i = 0; i < file->sections.count; i++)
        if (file->sections.items[i].kind == SECTION_SESSION)
            nearest_consider(nearest, file->sections.items[i].name);
    return nearest->best && strcasecmp(nearest->best, name) == 0;
}

static bool build_trigger(struct body *body)
{
    const struct config_section *section = body->section;
    const struct config_entry *first = section->entries.items, *end = first ? first + section->entries.count : NULL;
    struct place trigger = begin_body(body), condition = {0};
    for (body->entry = first; body->entry != end; body->entry++)
        if (strcmp(body->entry->key, "when") == 0 && !add_when(body, trigger, &condition))
            return false;
    if (!json_member(trigger.json, "when"))
        return config_fail(body->file, section->line, body->error,
                           "the trigger needs `when = event`, or rate, counter, start or exit");
    for (body->entry = first; body->entry != end; body->entry++) {
        struct nearest nearest;
        if (strcmp(body->entry->key, "when") != 0 && !add_to_trigger(body, trigger, condition))
            return false;
        if (strcmp(body->entry->key, "snapshot") == 0 && !has_session(body->file, body->entry->value, &nearest))
            return config_fail(body->file, body->entry->line, body->error, "snapshot: there is no [session %.64s]%s%s",
                               body->entry->value, nearest.best ? "; the nearest is " : "",
                               nearest.best ? nearest.best : "");
    }
    return json_member(trigger.json, "then") || config_fail(body->file, section->line, body->error,
                                                            "the trigger needs a snapshot, record, profile or webhook");
}

bool config_parse_trigger(const struct config_file *file, const struct config_section *section,
                          struct trigger_spec *spec, struct error *error)
{
    CLEANUP(clear_body) struct body body = {file, section, error, NULL, NULL, {0}};
    return build_trigger(&body) && (trigger_spec_parse(spec, body.json, error) || blame_a_line(&body));
}

bool config_describe(struct buffer *json, const struct config_file *file, const struct config_section *section,
                     struct error *error)
{
    struct session_spec session = {0};
    struct trigger_spec trigger = {0};
    bool is_session = section->kind == SECTION_SESSION;
    if (is_session ? !config_parse_session(file, section, &session, error)
                   : !config_parse_trigger(file, section, &trigger, error))
        return false;
    json_begin_object(json, NULL);
    if (is_session)
        session_spec_write(json, &session);
    else
        trigger_spec_write(json, &trigger, &trigger.when.events);
    json_end_object(json);
    session_spec_clear(&session);
    trigger_spec_clear(&trigger);
    return true;
}
