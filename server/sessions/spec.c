#include "server/sessions/spec.h"

#include <inttypes.h>
#include <stdio.h>

#include "proto/units.h"
#include "server/base/limits.h"
#include "server/base/parse.h"
#include "server/json/writer.h"

#define DEFAULT_MAX_BYTES (64 * MIB)

static const char *const store_names[] = {"memory"};
static const char *const when_full_names[] = {"overwrite", "stop"};
static const char *const rundown_names[] = {"none", "start", "end", "both"};
static const char *const stubs_names[] = {"blocks", "individual"};

bool parse_stubs_choice(const char *field, const char *text, int *stubs, struct error *error)
{
    return parse_choice(field, text, stubs_names, COUNT_OF(stubs_names), stubs, error);
}

bool parse_level(const char *field, const char *text, unsigned *level, struct error *error)
{
    uint64_t number;
    int index = parse_unsigned(text, &number) && number <= RINGSIDE_LEVEL_VERBOSE ? (int)number : -1;
    if (index < 0 && !parse_choice(field, text, level_names, COUNT_OF(level_names), &index, error))
        return fail(error, ERROR_INVALID, "%s: \"%.64s\" is not a level; use critical, error, warning, info or verbose",
                    field, text);
    *level = (unsigned)index;
    return true;
}

bool parse_keywords(const char *field, const char *text, uint64_t *keywords, struct error *error)
{
    return parse_unsigned(text, keywords) ||
           fail(error, ERROR_INVALID, "%s: \"%.64s\" is not a mask of 64 bits; use a string such as \"0x11\"", field,
                text);
}

/* Each of these readers leaves its result as it is if `value` is NULL. */

static bool read_name(const char *field, const cJSON *value, const char **name, struct error *error)
{
    if (!value)
        return true;
    if (!cJSON_IsString(value))
        return json_wrong_type(field, value, "a string", error);
    *name = value->valuestring;
    return schema_check_name(*name) == 0 ||
           fail(error, ERROR_INVALID, "%s: a name has from 1 to %d bytes", field, RINGSIDE_MAX_NAME);
}

static bool read_choice(const cJSON *value, const char *const *words, size_t count, int *index, struct error *error)
{
    if (value && !cJSON_IsString(value))
        return json_wrong_type(value->string, value, "a string", error);
    return !value || parse_choice(value->string, value->valuestring, words, count, index, error);
}

static bool read_duration(const cJSON *value, int64_t least, int64_t most, const char *range, int64_t *duration,
                          struct error *error)
{
    if (value && !cJSON_IsString(value))
        return json_wrong_type(value->string, value, "a string with a unit, such as \"500ms\"", error);
    return !value || (parse_duration(value->valuestring, duration) && *duration >= least && *duration <= most) ||
           fail(error, ERROR_INVALID, "%s: \"%.64s\" is not a duration %s, such as \"500ms\"", value->string,
                value->valuestring, range);
}

static bool read_max_bytes(const cJSON *value, uint64_t *bytes, struct error *error)
{
    char digits[JSON_NUMBER_TEXT_BYTES];
    const char *text = json_string_or_integer(value, digits);
    if (!text)
        return !value || json_wrong_type("max_bytes", value, "a number", error);
    return (parse_size(text, bytes) && *bytes >= LIMIT_SESSION_MIN_BYTES && *bytes <= LIMIT_SESSION_MAX_BYTES) ||
           fail(error, ERROR_INVALID, "max_bytes: \"%.64s\" is not a size from %zu to %zu", text,
                LIMIT_SESSION_MIN_BYTES, LIMIT_SESSION_MAX_BYTES);
}

static bool read_rule(const cJSON *entry, size_t index, struct rule *rule, struct error *error)
{
    char field[64], digits[JSON_NUMBER_TEXT_BYTES];
    char *key = field + snprintf(field, sizeof field, "providers[%zu]", index);
    if (!json_check_object(field, entry, (const char *const[]){"name", "level", "keywords", NULL}, error))
        return false;

    stpcpy(key, ".name");
    if (!read_name(field, json_member(entry, "name"), &rule->provider, error))
        return false;

    stpcpy(key, ".level");
    const cJSON *value = json_member(entry, "level");
    const char *text = json_string_or_integer(value, digits);
    if (text ? !parse_level(field, text, &rule->level, error)
             : value && !json_wrong_type(field, value, "a string", error))
        return false;

    stpcpy(key, ".keywords");
    value = json_member(entry, "keywords");
    text = json_string_or_integer(value, digits);
    return text ? parse_keywords(field, text, &rule->keywords, error)
                : !value || json_wrong_type(field, value, "a string", error);
}

static void add_rule(struct session_spec *spec, struct rule rule)
{
    rule.provider = copy_string(rule.provider ? rule.provider : "*");
    rule.wait_ms = (unsigned)((spec->wait + MILLISECOND - 1) / MILLISECOND);
    ARRAY_APPEND(&spec->rules, rule);
}

static bool read_rules(struct session_spec *spec, const cJSON *providers, struct error *error)
{
    if (!providers) {
        add_rule(spec, (struct rule){0});
        return true;
    }
    if (!cJSON_IsArray(providers))
        return json_wrong_type("providers", providers, "an array", error);
    int count = cJSON_GetArraySize(providers);
    if (count == 0 || count > LIMIT_SESSION_PROVIDERS)
        return fail(error, ERROR_INVALID, "providers: give from 1 to %d entries, or leave the key out to take all",
                    LIMIT_SESSION_PROVIDERS);
    const cJSON *entry;
    cJSON_ArrayForEach (entry, providers) {
        struct rule rule = {0};
        if (!read_rule(entry, spec->rules.count, &rule, error))
            return false;
        add_rule(spec, rule);
    }
    return true;
}

bool session_spec_parse(struct session_spec *spec, const cJSON *body, struct error *error)
{
    static const char *const keys[] = {"process", "providers", "store",   "max_bytes", "when_full",
                                       "wait",    "duration",  "rundown", "stubs",     NULL};
    *spec = (struct session_spec){.max_bytes = DEFAULT_MAX_BYTES, .rundown = RUNDOWN_BOTH};
    const char *process = NULL;
    int store;
    bool valid =
        json_check_object(NULL, body, keys, error) &&
        read_name("process", json_member(body, "process"), &process, error) &&
        read_choice(json_member(body, "store"), store_names, COUNT_OF(store_names), &store, error) &&
        read_max_bytes(json_member(body, "max_bytes"), &spec->max_bytes, error) &&
        read_choice(json_member(body, "when_full"), when_full_names, COUNT_OF(when_full_names), &spec->when_full,
                    error) &&
        read_duration(json_member(body, "wait"), 0, RULE_MAX_WAIT_MS * MILLISECOND, "of at most 1s", &spec->wait,
                      error) &&
        read_duration(json_member(body, "duration"), MILLISECOND, LIMIT_SESSION_DURATION, "from 1ms to a year",
                      &spec->duration, error) &&
        read_choice(json_member(body, "rundown"), rundown_names, COUNT_OF(rundown_names), &spec->rundown, error) &&
        read_choice(json_member(body, "stubs"), stubs_names, COUNT_OF(stubs_names), &spec->stubs, error) &&
        read_rules(spec, json_member(body, "providers"), error);
    if (!valid)
        session_spec_clear(spec);
    else if (process)
        spec->process = copy_string(process);
    return valid;
}

void session_spec_clear(struct session_spec *spec)
{
    for (size_t i = 0; i < spec->rules.count; i++)
        free((char *)spec->rules.items[i].provider);
    free(spec->rules.items);
    free(spec->process);
    *spec = (struct session_spec){0};
}

static void write_duration(struct buffer *json, const char *key, int64_t duration)
{
    int64_t unit = duration % MILLISECOND ? 1 : duration % SECOND || duration == 0 ? MILLISECOND : SECOND;
    char text[32];
    snprintf(text, sizeof text, "%" PRId64 "%s", duration / unit, unit == 1 ? "ns" : unit == SECOND ? "s" : "ms");
    json_string(json, key, text);
}

void session_spec_write(struct buffer *json, const struct session_spec *spec)
{
    json_string(json, "process", spec->process);
    json_begin_array(json, "providers");
    for (size_t i = 0; i < spec->rules.count; i++) {
        const struct rule *rule = &spec->rules.items[i];
        json_begin_object(json, NULL);
        json_string(json, "name", rule->provider);
        json_string(json, "level", level_names[rule->level ? rule->level : RINGSIDE_LEVEL_VERBOSE]);
        json_address(json, "keywords", rule->keywords);
        json_end_object(json);
    }
    json_end_array(json);
    json_string(json, "store", store_names[0]);
    json_unsigned(json, "max_bytes", spec->max_bytes);
    json_string(json, "when_full", when_full_names[spec->when_full]);
    write_duration(json, "wait", spec->wait);
    if (spec->duration)
        write_duration(json, "duration", spec->duration);
    else
        json_null(json, "duration");
    json_string(json, "rundown", rundown_names[spec->rundown]);
    json_string(json, "stubs", stubs_names[spec->stubs]);
}

bool session_spec_takes(const struct session_spec *spec, const char *provider, enum ringside_level level,
                        uint64_t keywords)
{
    for (size_t i = 0; i < spec->rules.count; i++)
        if (rule_takes(&spec->rules.items[i], provider, level, keywords))
            return true;
    return false;
}
