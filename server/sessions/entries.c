#include "server/sessions/entries.h"

#include <stdio.h>

#include "server/base/limits.h"
#include "server/json/members.h"
#include "server/json/writer.h"

#define LEAST_SAMPLE 1e-9
#define LEAST_RATE 0.001
#define MOST_RATE 1e9

const char *const entry_keys[] = {"name", "level", "keywords", "filter", "sample", "rate_limit", NULL};

static bool read_rule(const char *within, const cJSON *entry, struct rule *rule, struct error *error)
{
    char digits[JSON_NUMBER_TEXT_BYTES];
    struct json_path path = json_path_of(within, "level");
    const cJSON *value = json_member(entry, "level");
    const char *text = json_string_or_integer(value, digits);
    if (text ? !parse_level(path.text, text, &rule->level, error)
             : value && !json_wrong_type(path.text, value, "a string", error))
        return false;

    path = json_path_of(within, "keywords");
    value = json_member(entry, "keywords");
    text = json_string_or_integer(value, digits);
    return text ? parse_keywords(path.text, text, &rule->keywords, error)
                : !value || json_wrong_type(path.text, value, "a string", error);
}

static bool read_gate(const char *within, const cJSON *entry, struct gate *gate, struct error *error)
{
    const char *text = "";
    if (!json_read_real(within, json_member(entry, "sample"), LEAST_SAMPLE, 1, "from 1e-9 to 1, such as 0.01",
                        &gate->sample, error) ||
        !json_read_real(within, json_member(entry, "rate_limit"), LEAST_RATE, MOST_RATE,
                        "of events a second from 0.001 to 1e9", &gate->rate_limit, error) ||
        !json_read_text(within, json_member(entry, "filter"), &text, error))
        return false;
    return filter_is_blank(text) || (gate->filter = filter_compile(json_path_of(within, "filter").text, text, error));
}

bool entries_add(struct session_spec *spec, const char *within, const cJSON *entry, const char *name_key,
                 struct error *error)
{
    struct rule rule = {
        .provider = "*", .wait_ms = (unsigned)((spec->wait + MILLISECOND - 1) / MILLISECOND), .stacks = spec->stacks};
    struct gate gate = {.sample = 1};
    if (!json_read_name(within, json_member(entry, name_key), &rule.provider, error) ||
        !read_rule(within, entry, &rule, error) || !read_gate(within, entry, &gate, error))
        return false;
    rule.provider = copy_string(rule.provider);
    ARRAY_APPEND(&spec->rules, rule);
    ARRAY_APPEND(&spec->gates, gate);
    spec->gated |= !gate_is_open(&gate);
    return true;
}

bool entries_parse(struct session_spec *spec, const cJSON *providers, struct error *error)
{
    if (!providers)
        return entries_add(spec, NULL, NULL, "name", error);
    if (!cJSON_IsArray(providers))
        return json_wrong_type("providers", providers, "an array", error);
    int count = cJSON_GetArraySize(providers);
    if (count == 0 || count > LIMIT_SESSION_PROVIDERS)
        return fail(error, ERROR_INVALID, "providers: give from 1 to %d entries, or leave the key out to take all",
                    LIMIT_SESSION_PROVIDERS);
    const cJSON *entry;
    cJSON_ArrayForEach (entry, providers) {
        char within[48];
        snprintf(within, sizeof within, "providers[%zu]", spec->rules.count);
        if (!json_check_object(within, entry, entry_keys, error) || !entries_add(spec, within, entry, "name", error))
            return false;
    }
    return true;
}

void entries_clear(struct session_spec *spec)
{
    for (size_t i = 0; i < spec->rules.count; i++)
        free((char *)spec->rules.items[i].provider);
    for (size_t i = 0; i < spec->gates.count; i++)
        gate_clear(&spec->gates.items[i]);
    free(spec->rules.items);
    free(spec->gates.items);
}

void entries_swap(struct session_spec *spec, struct session_spec *other)
{
    struct session_spec old = *spec;
    spec->rules = other->rules;
    spec->gates = other->gates;
    spec->gated = other->gated;
    other->rules = old.rules;
    other->gates = old.gates;
    other->gated = old.gated;
}

void entries_write_members(struct buffer *json, const struct session_spec *spec, size_t index, const char *name_key)
{
    const struct rule *rule = &spec->rules.items[index];
    const struct gate *gate = &spec->gates.items[index];
    json_string(json, name_key, rule->provider);
    json_string(json, "level", level_names[rule->level ? rule->level : RINGSIDE_LEVEL_VERBOSE]);
    json_address(json, "keywords", rule->keywords);
    if (gate->filter)
        json_string(json, "filter", filter_text(gate->filter));
    if (gate->sample < 1)
        json_real(json, "sample", gate->sample);
    if (gate->rate_limit > 0)
        json_real(json, "rate_limit", gate->rate_limit);
}

void entries_write(struct buffer *json, const struct session_spec *spec)
{
    json_begin_array(json, "providers");
    for (size_t i = 0; i < spec->rules.count; i++) {
        json_begin_object(json, NULL);
        entries_write_members(json, spec, i, "name");
        json_end_object(json);
    }
    json_end_array(json);
}
