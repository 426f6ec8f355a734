#include "tests/fuzz/support/sessions.h"

#include <unistd.h>

#include "proto/perf_files.h"
#include "server/attach/perf_map_parser.h"
#include "server/base/clock.h"
#include "server/base/state_lock.h"
#include "server/exports/formats.h"
#include "server/exports/timeline.h"
#include "server/profiles/formats/format.h"
#include "server/profiles/session_profile.h"
#include "server/queries/summary.h"
#include "server/recordings/load.h"
#include "server/recordings/stored.h"
#include "server/symbols/perf_export.h"

/* A small recording can hold millions of records that are all alike. */
#define MAX_STEPS 4

void fuzz_server_open(void)
{
    clock_calibrate();
    loop_open();
}

void fuzz_server_clear(void)
{
    state_lock();
    while (!TAILQ_EMPTY(sessions_all())) {
        session_stop_now(TAILQ_FIRST(sessions_all()), "stopped");
        session_forget(TAILQ_FIRST(sessions_all()));
    }
    intake_close();
    state_unlock();
    uv_run(loop_get(), UV_RUN_NOWAIT);
}

struct session *fuzz_session_start(const char *body)
{
    AUTO_JSON *json = cJSON_Parse(body);
    struct session_spec spec;
    struct error error;
    WITH_STATE_LOCK;
    fuzz_require(session_spec_parse(&spec, json, &error));
    struct session *session = session_create(&spec, &error);
    fuzz_require(session);
    return session;
}

static void ask_nothing(struct process *process)
{
    (void)process;
}

struct process *fuzz_process_admit(void)
{
    static const struct process_feed feed = {
        .catch_up = ask_nothing, .send_rules = ask_nothing, .request_rundown = ask_nothing};
    return intake_admit(&(struct process_identity){42, "shop", "native", NULL}, &feed, NULL, NULL);
}

struct session *fuzz_session_load(const struct fuzz_file *file, bool thorough)
{
    struct recording *recording = recording_load(file->path, thorough, &(struct error){0});
    WITH_STATE_LOCK;
    return recording ? stored_session_create(id_next('s'), recording, NULL) : NULL;
}

/* Returns whether it came to the end. */
static bool export(struct session *session, const struct export_format *format, struct buffer *out)
{
    state_lock();
    struct exporter *exporter =
        exporter_open(format, session, &(struct selection){0}, (struct export_options){.width = 100});
    state_unlock();
    enum export_progress progress = EXPORT_MORE;
    for (int step = 0; progress == EXPORT_MORE && step < 1000 && out->length < MAX_STEPS * 256 * KIB; step++)
        progress = exporter_step(exporter, out, &(struct error){0});
    WITH_STATE_LOCK;
    exporter_close(exporter);
    return progress == EXPORT_DONE;
}

static uint64_t number_in(const cJSON *record, const char *key)
{
    const cJSON *value = cJSON_GetObjectItemCaseSensitive(record, key);
    fuzz_require(cJSON_IsNumber(value) || cJSON_IsString(value));
    return cJSON_IsNumber(value) ? (uint64_t)value->valuedouble : strtoull(value->valuestring, NULL, 10);
}

/* Every line is JSON, `seq` only grows, and a session in memory holds exactly what it says it took. */
static bool read_events(struct session *session, struct buffer *events)
{
    AUTO_BUFFER text = {0};
    bool is_whole = export(session, &ndjson_format, &text), has_ended = false;
    uint64_t seq = 0, count = 0, lost = 0;
    for (const char *line = buffer_text(&text), *end; line < text.bytes + text.length; line = end + 1) {
        end = strchr(line, '\n');
        fuzz_require(end && !has_ended);
        AUTO_JSON *record = fuzz_parse_json(line, (size_t)(end - line));
        const char *type = cJSON_GetStringValue(json_member(record, "type"));
        fuzz_require(type);
        has_ended = strcmp(type, "end") == 0;
        if (strcmp(type, "event") != 0 && strcmp(type, "lost") != 0)
            continue;
        fuzz_require(session->recording ? number_in(record, "seq") > seq : number_in(record, "seq") == seq + 1);
        seq = number_in(record, "seq");
        count += type[0] == 'e';
        lost += type[0] == 'l' ? number_in(record, "count") : 0;
        buffer_append(events, line, (size_t)(end + 1 - line));
    }
    fuzz_require(has_ended == is_whole);
    fuzz_require(!is_whole || session->recording || (count == session->events && lost == session->lost));
    return is_whole;
}

static void check_document(struct buffer *json)
{
    for (char *at = buffer_text(json); (at = strchr(at, '\n'));)
        *at = ' ';
    while (json->length > 0 && json->bytes[json->length - 1] == ' ')
        json->length--;
    cJSON_Delete(fuzz_parse_json(json->bytes, json->length));
}

static void check_copy(struct session *session, const struct buffer *events)
{
    AUTO_BUFFER bytes = {0};
    AUTO_BUFFER copied_events = {0};
    if (!export(session, &ringside_format, &bytes))
        return;
    AUTO_FUZZ_FILE file = fuzz_file_create(bytes.bytes, bytes.length, 0);
    struct session *copy = fuzz_session_load(&file, false);
    fuzz_require(copy);
    if (read_events(copy, &copied_events))
        fuzz_require_same(events, &copied_events);
}

static void check_summary(struct session *session, const char *field)
{
    struct question question;
    struct error error;
    fuzz_require(question_parse(&question, &(struct question_text){.field = field, .interval = "1s"}, &error));
    state_lock();
    struct summary *summary = summary_open(session, &(struct selection){0}, &question);
    state_unlock();
    AUTO_BUFFER json = {0};
    enum summary_progress progress = SUMMARY_GOES_ON;
    while (progress == SUMMARY_GOES_ON)
        progress = summary_step(summary, &json, &error);
    if (progress == SUMMARY_DONE)
        check_document(&json);
    WITH_STATE_LOCK;
    summary_close(summary);
}

static void check_profile(struct session *session)
{
    state_lock();
    struct session_profile *reading = session_profile_open(session, &(struct selection){0}, NULL);
    state_unlock();
    while (!session_profile_take_turn(reading))
        continue;
    struct profile *profile = session_profile_finish(reading, &(struct error){0});
    static profile_writer *const writers[] = {profile_write_json, profile_write_speedscope, profile_write_folded,
                                              profile_write_pprof};
    struct profile_summary summary;
    if (profile)
        profile_summarize(profile, &summary);
    for (size_t i = 0; profile && i < COUNT_OF(writers); i++) {
        AUTO_BUFFER out = {0};
        if (writers[i](&out, &(struct profile_export){profile, &summary, true}) && i < 2)
            check_document(&out);
    }
    WITH_STATE_LOCK;
    profile_destroy(profile);
    session_profile_close(reading);
}

static void check_export(struct session *session, const struct export_format *format)
{
    AUTO_BUFFER out = {0};
    if (!export(session, format, &out) || format->binary)
        return;
    fuzz_require(fuzz_is_utf8(out.bytes, out.length));
    if (format == &chrome_format || format == &timeline_format)
        check_document(&out);
    /* No event may steer the terminal. */
    if (format == &text_format)
        fuzz_require(!strpbrk(buffer_text(&out), "\033\a\b\r"));
}

void fuzz_session_read(struct session *session, size_t choice, struct buffer *events)
{
    static const struct export_format *const formats[] = {&csv_format, &text_format, &chrome_format, &perfetto_format,
                                                          &timeline_format};
    state_lock();
    session_stop_now(session, "stopped");
    state_unlock();
    if (!read_events(session, events))
        return;
    choice %= FUZZ_READINGS;
    if (choice < COUNT_OF(formats))
        check_export(session, formats[choice]);
    else if (choice == COUNT_OF(formats))
        check_copy(session, events);
    else if (choice == COUNT_OF(formats) + 1)
        check_profile(session);
    else
        check_summary(session, choice % 2 ? "total" : "duration");
}

static void require_apart(void *context, const struct perf_map_line *line)
{
    uint64_t *end = context;
    fuzz_require(line->start >= *end);
    *end = line->start + line->size;
}

/* Ringside writes jitdump files and never reads one, so this is all that there is to check: the records tile it. */
static void check_jitdump(struct code_map *map)
{
    struct code_snapshot history;
    code_snapshot_take_history(&history, map);
    code_snapshot_sort_by_time(&history);
    struct jitdump_file file;
    if (jitdump_export(&file, &history, 42, 0, &(struct error){0})) {
        uint64_t offset = JITDUMP_HEADER_BYTES;
        for (uint32_t size; offset < file.size; offset += size)
            fuzz_require(pread(file.fd, &size, sizeof size, (off_t)offset + 4) == sizeof size && size >= 16);
        fuzz_require(offset == file.size);
        close(file.fd);
    }
    code_snapshot_release(&history);
}

void fuzz_check_code(struct code_map *map)
{
    struct code_snapshot snapshot;
    code_snapshot_take(&snapshot, map, &(struct code_query){.time = TIME_LATEST, .with_stubs = true});
    for (size_t i = 0; i < snapshot.ranges.count; i++) {
        const struct code_range *range = snapshot.ranges.items[i];
        const struct code_range *found = code_map_resolve(map, range->span.start, TIME_LATEST);
        fuzz_require(range->span.size == 0 || code_range_is_stub(range) || found == range ||
                     (found && code_range_is_stub(found)));
    }
    AUTO_BUFFER text = {0};
    perf_map_export(&text, &snapshot);
    code_snapshot_release(&snapshot);
    struct perf_map_parser parser = {.take = require_apart, .context = &(uint64_t){0}};
    perf_map_parser_feed(&parser, text.bytes, text.length);
    fuzz_require(parser.length == 0);
    check_jitdump(map);
}
