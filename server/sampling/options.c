#include "server/sampling/options.h"

#include "server/base/limits.h"
#include "server/base/parse.h"
#include "server/json/members.h"
#include "server/json/writer.h"

const char *const profile_mode_names[] = {[SAMPLER_CPU] = "cpu", [SAMPLER_WALL] = "wall"};

bool profile_options_from_text(struct profile_options *options, const char *prefix, const char *frequency,
                               const char *mode, struct error *error)
{
    AUTO_FREE char *frequency_field = format_string("%sfrequency", prefix);
    AUTO_FREE char *mode_field = format_string("%smode", prefix);
    uint64_t hertz = DEFAULT_FREQUENCY;
    if (frequency && !parse_count(frequency_field, frequency, 1, LIMIT_SAMPLER_FREQUENCY, &hertz, error))
        return false;
    *options = (struct profile_options){(uint32_t)hertz, SAMPLER_CPU};
    return !mode ||
           parse_choice(mode_field, mode, profile_mode_names, COUNT_OF(profile_mode_names), &options->mode, error);
}

bool profile_options_from_members(struct profile_options *options, const char *within, const cJSON *object,
                                  struct error *error)
{
    const cJSON *frequency = json_member(object, "frequency");
    char digits[JSON_NUMBER_TEXT_BYTES];
    const char *hertz = json_string_or_integer(frequency, digits), *mode = NULL;
    return ((!frequency || hertz || json_wrong_type("frequency", frequency, "a whole number", error)) &&
            json_read_text(NULL, json_member(object, "mode"), &mode, error) &&
            profile_options_from_text(options, "", hertz, mode, error)) ||
           (within && json_fail_within(within, error));
}

bool profile_options_parse(struct profile_options *options, const cJSON *value, struct error *error)
{
    *options = (struct profile_options){cJSON_IsTrue(value) ? DEFAULT_FREQUENCY : 0, SAMPLER_CPU};
    return !value || cJSON_IsBool(value) ||
           (json_check_object("profile", value, (const char *const[]){"frequency", "mode", NULL}, error) &&
            profile_options_from_members(options, "profile", value, error));
}

void profile_options_write_members(struct buffer *json, const struct profile_options *options)
{
    json_unsigned(json, "frequency", options->frequency);
    json_string(json, "mode", profile_mode_names[options->mode]);
}

void profile_options_write(struct buffer *json, const struct profile_options *options)
{
    if (!options->frequency) {
        json_null(json, "profile");
        return;
    }
    json_begin_object(json, "profile");
    profile_options_write_members(json, options);
    json_end_object(json);
}
