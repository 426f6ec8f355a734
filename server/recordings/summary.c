#include "server/recordings/summary.h"

#include "server/base/limits.h"
#include "server/base/parse.h"
#include "server/json/writer.h"
#include "server/recordings/recording.h"
#include "server/sessions/contents.h"

/* More than a session has, and few enough to try one by one. */
#define MAX_OPTIONS 64

static const char *const reasons[] = {"stopped", "duration", "full", "shutdown", "error"};

void summary_begin(struct buffer *json, const struct session *session, const char *name, struct summary_counts counts,
                   int64_t stopped_at)
{
    json_begin_object(json, NULL);
    json_string(json, "id", session->id.text);
    json_time(json, "created_at", session->created_at);
    json_time(json, "stopped_at", stopped_at);
    json_string(json, "reason", !stopped_at ? NULL : session->end_reason ? session->end_reason : "stopped");
    json_string(json, "error", stopped_at ? session->error : NULL);
    json_boolean(json, "cut_short", session->cut_short);
    json_unsigned(json, "next_seq", counts.next_seq);
    json_unsigned(json, "events", counts.events);
    json_unsigned(json, "lost", counts.lost);
    json_unsigned(json, "dropped", session->dropped);
    left_out_write(json, &session->left_out);
    session_write_lists(json, session);
    struct session_spec spec = session->spec;
    spec.name = (char *)name;
    json_begin_object(json, "options");
    session_spec_write(json, &spec);
    json_end_object(json);
}

void summary_end(struct buffer *json, bool damaged)
{
    json_boolean(json, "damaged", damaged);
    json_end_object(json);
}

static const char *text_of(const cJSON *object, const char *key)
{
    const char *text = cJSON_GetStringValue(json_member(object, key));
    return text ? text : "";
}

static uint64_t count_of(const cJSON *object, const char *key)
{
    char digits[JSON_NUMBER_TEXT_BYTES];
    const char *text = json_string_or_integer(json_member(object, key), digits);
    uint64_t count;
    return text && parse_unsigned(text, &count) ? count : 0;
}

static int64_t time_of(const cJSON *object, const char *key, int64_t fallback)
{
    struct error error;
    int64_t time;
    return parse_time(key, text_of(object, key), &time, &error) && time != 0 ? time : fallback;
}

static bool read_id(const char *text, struct id *id)
{
    return text && id_is_sound(text) && stpcpy(id->text, text);
}

static void read_ids(const cJSON *object, const char *key, id_list *ids)
{
    const cJSON *item;
    struct id id;
    cJSON_ArrayForEach (item, json_member(object, key))
        if (ids->count < LIMIT_LISTED_PROCESSES && read_id(cJSON_GetStringValue(item), &id))
            ARRAY_APPEND(ids, id);
}

/* A later release may have written options that this one would refuse, so each is taken only if it is understood. */
static void read_options(const cJSON *options, struct session_spec *spec)
{
    struct error error;
    AUTO_JSON *taken = cJSON_CreateObject();
    session_spec_parse(spec, taken, &error);
    const cJSON *option = cJSON_IsObject(options) ? options->child : NULL;
    for (int tried = 0; option && tried < MAX_OPTIONS; option = option->next, tried++) {
        cJSON *copy = cJSON_Duplicate(option, true);
        cJSON_AddItemToObject(taken, option->string, copy);
        struct session_spec longer;
        if (session_spec_parse(&longer, taken, &error)) {
            session_spec_clear(spec);
            *spec = longer;
        } else {
            cJSON_Delete(cJSON_DetachItemViaPointer(taken, copy));
        }
    }
    spec->store = STORE_FILE;
    spec->idle_timeout = 0;
}

struct span_of_time {
    int64_t earliest;
    int64_t latest;
};

static struct span_of_time add_later_blocks(struct session *session, uint64_t next_seq)
{
    struct span_of_time span = {INT64_MAX, INT64_MIN};
    uint64_t end_seq = next_seq;
    for (size_t i = 0; i < session->recording->segments.count; i++) {
        const struct segment *segment = session->recording->segments.items[i];
        span = (struct span_of_time){MIN(span.earliest, segment->earliest), MAX(span.latest, segment->latest)};
        for (size_t j = 0; j < segment->records.count; j++) {
            const struct records_label *label = &segment->records.items[j].head.label.records;
            session->events += label->first_seq >= next_seq ? label->events : 0;
            session->lost += label->first_seq >= next_seq ? label->lost : 0;
            end_seq = MAX(end_seq, label->end_seq);
        }
    }
    session->log.first_seq = session->log.next_seq = end_seq;
    return span;
}

static void read_ending(struct session *session, const cJSON *summary)
{
    struct error error;
    int reason = 0;
    parse_choice("reason", text_of(summary, "reason"), reasons, COUNT_OF(reasons), &reason, &error);
    session->end_reason = reasons[reason];
    /* A session's own last file has a reason, unless the server was killed between two files. */
    if (session->recording->is_folder && !session->source.kind && !json_member(summary, "reason"))
        session->recording->cut_short = true;
    session->cut_short = session->recording->cut_short || cJSON_IsTrue(json_member(summary, "cut_short"));
    if (text_of(summary, "error")[0])
        session->error = format_string("%.*s", (int)sizeof error.detail, text_of(summary, "error"));
    if (session->recording->cut_short && !json_member(summary, "reason")) {
        session->end_reason = "error";
        free(session->error);
        session->error =
            copy_string("the recording was cut short: its server was killed, or the file is not all there");
    }
}

void summary_restore(struct session *session)
{
    struct recording *recording = session->recording;
    struct error error;
    AUTO_JSON *parsed = json_parse(&recording->summary, LIMIT_RECORDING_SUMMARY_BYTES, &error);
    const cJSON *summary = cJSON_IsObject(parsed) ? parsed : NULL;
    if (!summary)
        recording_note_damage(recording, recording->segments.items[0], 0, 0, "the session's description is no JSON");
    if (cJSON_IsTrue(json_member(summary, "damaged")))
        recording_note_damage(recording, recording->segments.items[0], 0, 0, "it is a copy of a damaged recording");

    read_options(json_member(summary, "options"), &session->spec);
    read_ending(session, summary);
    read_id(text_of(summary, "id"), &session->source.id);
    read_ids(summary, "joined_late", &session->joined_late);
    read_ids(summary, "unresponsive", &session->unresponsive);
    read_ids(summary, "cut_off", &session->cut_off);
    session->events = count_of(summary, "events");
    session->lost = count_of(summary, "lost");
    session->dropped = count_of(summary, "dropped");
    const cJSON *left_out = json_member(summary, "left_out");
    session->left_out.counts[GATE_FILTERED] = count_of(left_out, "filter");
    session->left_out.counts[GATE_SAMPLED_OUT] = count_of(left_out, "sample");
    session->left_out.counts[GATE_RATE_LIMITED] = count_of(left_out, "rate_limit");

    struct span_of_time span = add_later_blocks(session, MIN(MAX(count_of(summary, "next_seq"), 1), RECORDING_MAX_SEQ));
    bool has_records = span.earliest <= span.latest;
    session->created_at =
        time_of(summary, "created_at", has_records && span.earliest ? span.earliest : session->created_at);
    session->stopped_at =
        time_of(summary, "stopped_at", has_records && span.latest ? span.latest : session->created_at);
    buffer_free(&recording->summary);
}
