#include "server/sessions/spec.h"

#include <inttypes.h>

#include "proto/units.h"
#include "server/base/limits.h"
#include "server/base/parse.h"
#include "server/json/members.h"
#include "server/json/writer.h"
#include "server/sessions/entries.h"

#define DEFAULT_MAX_BYTES (64 * MIB)
#define DEFAULT_MAX_FILE_BYTES (1 * GIB)

/* By default a recording gives way an eighth at a time, in files of at most this size. */
#define DEFAULT_FILES 8
#define DEFAULT_ROTATE_BYTES (256 * MIB)

static const char *const store_names[] = {"memory", "file"};
static const char *const when_full_names[] = {"overwrite", "stop"};
static const char *const rundown_names[] = {"none", "start", "end", "both"};
static const char *const stubs_names[] = {"blocks", "individual"};

const char *const session_keys[] = {"process", "name",         "providers",    "store", "max_bytes", "when_full",
                                    "wait",    "duration",     "rundown",      "stubs", "stacks",    "idle_timeout",
                                    "profile", "rotate_bytes", "rotate_after", NULL};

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

static bool read_size(const cJSON *value, uint64_t least, uint64_t most, uint64_t *bytes, struct error *error)
{
    char digits[JSON_NUMBER_TEXT_BYTES];
    const char *text = json_string_or_integer(value, digits);
    if (!text)
        return !value || json_wrong_type(value->string, value, "a number", error);
    return (parse_size(text, bytes) && *bytes >= least && *bytes <= most) ||
           fail(error, ERROR_INVALID, "%s: \"%.64s\" is not a size from %" PRIu64 " to %" PRIu64, value->string, text,
                least, most);
}

static bool read_sizes(struct session_spec *spec, const cJSON *body, struct error *error)
{
    const cJSON *max_bytes = json_member(body, "max_bytes");
    const cJSON *rotate_bytes = json_member(body, "rotate_bytes"), *rotate_after = json_member(body, "rotate_after");
    if (spec->store == STORE_MEMORY && (rotate_bytes || rotate_after))
        return fail(error, ERROR_INVALID, "%s: only files rotate; add \"store\":\"file\"",
                    rotate_bytes ? "rotate_bytes" : "rotate_after");
    if (spec->store == STORE_MEMORY)
        return read_size(max_bytes, LIMIT_SESSION_MIN_BYTES, LIMIT_SESSION_MAX_BYTES, &spec->max_bytes, error);
    spec->max_bytes = DEFAULT_MAX_FILE_BYTES;
    if (!read_size(max_bytes, LIMIT_RECORDING_MIN_BYTES, LIMIT_RECORDING_MAX_BYTES, &spec->max_bytes, error))
        return false;
    spec->rotate_bytes = MIN(spec->max_bytes / DEFAULT_FILES, DEFAULT_ROTATE_BYTES);
    /* To overwrite is to delete a whole file, so there must be room for two. */
    uint64_t largest = spec->when_full == WHEN_FULL_OVERWRITE ? spec->max_bytes / 2 : spec->max_bytes;
    return read_size(rotate_bytes, LIMIT_RECORDING_FILE_MIN_BYTES, largest, &spec->rotate_bytes, error) &&
           json_read_duration(NULL, rotate_after, 10 * MILLISECOND, LIMIT_SESSION_DURATION, "from 10ms to a year",
                              &spec->rotate_after, error);
}

bool session_spec_parse(struct session_spec *spec, const cJSON *body, struct error *error)
{
    *spec = (struct session_spec){.max_bytes = DEFAULT_MAX_BYTES, .rundown = RUNDOWN_BOTH};
    const char *name = NULL, *process = NULL;
    bool valid =
        json_check_object(NULL, body, session_keys, error) &&
        json_read_name(NULL, json_member(body, "name"), &name, error) &&
        json_read_name(NULL, json_member(body, "process"), &process, error) &&
        json_read_choice(NULL, json_member(body, "store"), store_names, COUNT_OF(store_names), &spec->store, error) &&
        json_read_choice(NULL, json_member(body, "when_full"), when_full_names, COUNT_OF(when_full_names),
                         &spec->when_full, error) &&
        read_sizes(spec, body, error) &&
        json_read_duration(NULL, json_member(body, "wait"), 0, RULE_MAX_WAIT_MS * MILLISECOND, "of at most 1s",
                           &spec->wait, error) &&
        json_read_duration(NULL, json_member(body, "duration"), MILLISECOND, LIMIT_SESSION_DURATION,
                           "from 1ms to a year", &spec->duration, error) &&
        json_read_duration(NULL, json_member(body, "idle_timeout"), SECOND, LIMIT_SESSION_DURATION, "from 1s to a year",
                           &spec->idle_timeout, error) &&
        json_read_choice(NULL, json_member(body, "rundown"), rundown_names, COUNT_OF(rundown_names), &spec->rundown,
                         error) &&
        json_read_choice(NULL, json_member(body, "stubs"), stubs_names, COUNT_OF(stubs_names), &spec->stubs, error) &&
        json_read_boolean(NULL, json_member(body, "stacks"), &spec->stacks, error) &&
        profile_options_parse(&spec->profile, json_member(body, "profile"), error) &&
        entries_parse(spec, json_member(body, "providers"), error);
    spec->name = name ? copy_string(name) : NULL;
    spec->process = process ? copy_string(process) : NULL;
    if (!valid)
        session_spec_clear(spec);
    return valid;
}

void session_spec_clear(struct session_spec *spec)
{
    entries_clear(spec);
    free(spec->name);
    free(spec->process);
    *spec = (struct session_spec){0};
}

void session_spec_write(struct buffer *json, const struct session_spec *spec)
{
    json_string(json, "name", spec->name);
    json_string(json, "process", spec->process);
    entries_write(json, spec);
    json_string(json, "store", store_names[spec->store]);
    json_unsigned(json, "max_bytes", spec->max_bytes);
    json_string(json, "when_full", when_full_names[spec->when_full]);
    if (spec->rotate_bytes)
        json_unsigned(json, "rotate_bytes", spec->rotate_bytes);
    if (spec->rotate_after)
        json_duration(json, "rotate_after", spec->rotate_after);
    json_duration(json, "wait", spec->wait);
    if (spec->duration)
        json_duration(json, "duration", spec->duration);
    else
        json_null(json, "duration");
    if (spec->idle_timeout)
        json_duration(json, "idle_timeout", spec->idle_timeout);
    profile_options_write(json, &spec->profile);
    json_string(json, "rundown", rundown_names[spec->rundown]);
    json_string(json, "stubs", stubs_names[spec->stubs]);
    json_boolean(json, "stacks", spec->stacks);
}

bool session_spec_takes(const struct session_spec *spec, const char *provider, enum ringside_level level,
                        uint64_t keywords)
{
    for (size_t i = 0; i < spec->rules.count; i++)
        if (rule_takes(&spec->rules.items[i], provider, level, keywords))
            return true;
    return false;
}
