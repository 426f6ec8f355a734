#include "server/exports/otlp/settings.h"

#include "server/base/limits.h"
#include "server/base/parse.h"
#include "server/json/members.h"
#include "server/json/writer.h"

#define DEFAULT_BATCH_SIZE 2048
#define DEFAULT_BATCH_DELAY (1 * SECOND)

static const char *const signal_names[] = {[OTLP_LOGS] = "logs", [OTLP_SPANS] = "spans"};
static const char *const compressions[] = {"none", "gzip"};

static bool read_signals(const cJSON *list, bool signals[OTLP_SIGNALS], struct error *error)
{
    signals[OTLP_LOGS] = signals[OTLP_SPANS] = !list;
    if (list && !(cJSON_IsArray(list) && list->child))
        return fail(error, ERROR_INVALID, "signals: give a list of \"logs\", \"spans\" or both");
    const cJSON *item;
    cJSON_ArrayForEach (item, list) {
        int signal;
        if (!cJSON_IsString(item))
            return json_wrong_type("signals", item, "a string", error);
        if (!parse_choice("signals", item->valuestring, signal_names, OTLP_SIGNALS, &signal, error))
            return false;
        signals[signal] = true;
    }
    return true;
}

static bool read_count(const cJSON *value, uint64_t least, uint64_t most, uint64_t *count, struct error *error)
{
    char digits[JSON_NUMBER_TEXT_BYTES];
    const char *text = value ? json_string_or_integer(value, digits) : NULL;
    return !value || (text ? parse_count(value->string, text, least, most, count, error)
                           : json_wrong_type(value->string, value, "a whole number", error));
}

static bool read_selection(struct otlp_settings *settings, const cJSON *body, struct error *error)
{
    struct selection_text text = {0};
    uint64_t after = 0;
    const cJSON *follow = json_member(body, "follow");
    if (follow && !cJSON_IsBool(follow))
        return json_wrong_type("follow", follow, "true or false", error);
    settings->follow = follow ? cJSON_IsTrue(follow) : !json_member(body, "to");
    if (settings->follow && json_member(body, "to"))
        return fail(error, ERROR_INVALID, "follow: an export with `to` has an end, and cannot follow");
    if (!json_read_text(NULL, json_member(body, "from"), &text.from, error) ||
        !json_read_text(NULL, json_member(body, "to"), &text.to, error) ||
        !json_read_text(NULL, json_member(body, "filter"), &text.filter, error) ||
        !read_count(json_member(body, "after"), 0, INT64_MAX, &after, error) ||
        !selection_parse(&settings->selection, &text, error))
        return false;
    settings->selection.after = after;
    return true;
}

bool otlp_settings_parse(struct otlp_settings *settings, const cJSON *body, struct error *error)
{
    static const char *const keys[] = {"format",     "url",         "headers", "signals",   "compression",
                                       "batch_size", "batch_delay", "timeout", "retry_for", "from",
                                       "to",         "filter",      "after",   "follow",    NULL};
    static const char *const formats[] = {"otlp"};
    *settings = (struct otlp_settings){
        .target = {.headers = json_member(body, "headers"),
                   .timeout = LIMIT_OUTBOUND_ATTEMPT,
                   .retry_for = LIMIT_OUTBOUND_RETRY},
        .batch_delay = DEFAULT_BATCH_DELAY,
    };
    struct outbound_options *target = &settings->target;
    uint64_t batch_size = DEFAULT_BATCH_SIZE;
    int compression = true;
    bool valid = json_check_object(NULL, body, keys, error) &&
                 json_read_choice(NULL, json_member(body, "format"), formats, COUNT_OF(formats), &(int){0}, error) &&
                 json_read_text(NULL, json_member(body, "url"), &target->url, error) &&
                 read_signals(json_member(body, "signals"), settings->signals, error) &&
                 json_read_choice(NULL, json_member(body, "compression"), compressions, COUNT_OF(compressions),
                                  &compression, error) &&
                 read_count(json_member(body, "batch_size"), 1, LIMIT_OTLP_BATCH_ITEMS, &batch_size, error) &&
                 json_read_duration(NULL, json_member(body, "batch_delay"), 10 * MILLISECOND, 60 * SECOND,
                                    "from 10ms to 1m", &settings->batch_delay, error) &&
                 json_read_duration(NULL, json_member(body, "timeout"), 10 * MILLISECOND, 60 * SECOND,
                                    "from 10ms to 1m", &target->timeout, error) &&
                 json_read_duration(NULL, json_member(body, "retry_for"), MILLISECOND, 3600 * SECOND, "from 1ms to 1h",
                                    &target->retry_for, error) &&
                 read_selection(settings, body, error);
    settings->batch_size = batch_size;
    settings->gzip = compression;
    return valid;
}

void otlp_settings_write(struct buffer *json, const struct otlp_settings *settings)
{
    json_string(json, "format", "otlp");
    json_begin_array(json, "signals");
    for (size_t i = 0; i < OTLP_SIGNALS; i++)
        if (settings->signals[i])
            json_string(json, NULL, signal_names[i]);
    json_end_array(json);
    json_string(json, "compression", compressions[settings->gzip]);
    json_unsigned(json, "batch_size", settings->batch_size);
    json_duration(json, "batch_delay", settings->batch_delay);
    json_duration(json, "timeout", settings->target.timeout);
    json_duration(json, "retry_for", settings->target.retry_for);
    json_time(json, "from", settings->selection.from);
    json_time(json, "to", settings->selection.to);
    json_string(json, "filter", filter_text(settings->selection.filter));
    json_unsigned(json, "after", settings->selection.after);
    json_boolean(json, "follow", settings->follow);
}
