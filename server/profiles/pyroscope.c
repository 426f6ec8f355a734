#include "server/profiles/pyroscope.h"

#include <curl/curl.h>
#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#include "proto/utf8.h"
#include "server/base/limits.h"
#include "server/profiles/formats/format.h"

/* By default it refuses a profile of over 16,000 stacks, or 4 MiB before compression. */
#define PART_STACKS 16000
#define PART_BYTES (3 * MIB)

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
#define DIGITS "0123456789"

static bool check_label(const cJSON *label, struct error *error)
{
    const char *name = label->string;
    if (strspn(name, LETTERS) == 0 || name[strspn(name, LETTERS DIGITS)] || strncmp(name, "__", 2) == 0 ||
        strlen(name) > RINGSIDE_MAX_NAME)
        return fail(error, ERROR_INVALID,
                    "labels: \"%.64s\" is not a label's name; use letters, digits and _, and begin with a letter",
                    name);
    AUTO_FREE char *field = format_string("labels.%s", name);
    if (!cJSON_IsString(label))
        return json_wrong_type(field, label, "a string", error);
    /* The series is one text with no escapes, in which these two end a value. */
    const char *value = label->valuestring;
    return (value[0] && strlen(value) <= RINGSIDE_MAX_NAME && !strpbrk(value, ",}")) ||
           fail(error, ERROR_INVALID, "%s: a value has from 1 to %d bytes, and no ',' or '}'", field,
                RINGSIDE_MAX_NAME);
}

bool pyroscope_check_labels(const cJSON *labels, struct error *error)
{
    if (labels && !cJSON_IsObject(labels))
        return json_wrong_type("labels", labels, "an object", error);
    if (cJSON_GetArraySize(labels) > LIMIT_PUSH_LABELS)
        return fail(error, ERROR_INVALID, "labels: there are more than %d", LIMIT_PUSH_LABELS);
    const cJSON *label;
    cJSON_ArrayForEach (label, labels)
        if (!check_label(label, error))
            return false;
    return true;
}

/* With only the characters that a service's name may have. */
static void append_plain(struct buffer *series, const char *text)
{
    for (const char *at = text[0] ? text : "_"; *at; at++)
        buffer_append(series, strchr(LETTERS DIGITS "-./", *at) ? at : "_", 1);
}

/* Of two labels with one name the later wins, so the user's come last. */
static void write_series(struct buffer *series, const struct origin *origin, const cJSON *labels)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    append_plain(series, origin->name);
    /* Replicas in containers have one name and one pid, and only the id gives each a series of its own. */
    buffer_printf(series, "{process=%s,pid=%u,runtime=", origin->id.text, origin->pid);
    append_plain(series, origin->runtime);
    buffer_append_text(series, ",host=");
    append_plain(series, host);
    const cJSON *label;
    cJSON_ArrayForEach (label, labels) {
        size_t length = strlen(label->valuestring);
        buffer_printf(series, ",%s=", label->string);
        buffer_end_at(series, utf8_copy_line(buffer_reserve(series, 3 * length), label->valuestring, length));
    }
    buffer_append_text(series, "}");
}

static char *query_of(const struct profile *profile, const cJSON *labels)
{
    AUTO_BUFFER series = {0};
    write_series(&series, profile->origins.items[0], labels);
    char *name;
    while (!(name = curl_easy_escape(NULL, buffer_text(&series), 0)))
        allocate_draw_on_reserve();
    char *query =
        format_string("name=%s&from=%" PRId64 "&until=%" PRId64 "&format=pprof&sampleRate=%u&spyName=ringside", name,
                      profile->from / SECOND, (profile->to + SECOND - 1) / SECOND, profile->options.frequency);
    curl_free(name);
    return query;
}

void pyroscope_post(struct outbound *target, const struct profile *profile, const cJSON *labels)
{
    struct profile_summary summary;
    profile_summarize(profile, &summary);
    AUTO_FREE char *query = query_of(profile, labels);
    /* Without threads, since each of their names would be a series of its own there. */
    struct profile_export export = {profile, &summary, .by_thread = false};
    for (uint32_t done = 0; done < intern_set_count(&profile->stacks);) {
        AUTO_BUFFER body = {0};
        struct outbound_post post = {"/ingest", query, "application/octet-stream", .body = &body};
        uint32_t number = done;
        profile_write_pprof_part(&body, &export, &done, PART_STACKS, PART_BYTES);
        while (number < done)
            post.items += ((const struct profile_totals *)intern_set_value(&profile->stacks, ++number))->samples;
        outbound_post(target, &post);
    }
}
