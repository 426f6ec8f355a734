#include "server/profiles/session_profile.h"

#include <stdio.h>

#include "proto/payload.h"
#include "server/base/parse.h"
#include "server/base/state_lock.h"
#include "server/sampling/sample_events.h"
#include "server/sessions/contents.h"
#include "server/sessions/warnings.h"

#define TURN (100 * MILLISECOND)
#define TIME_IS_GONE "the session no longer holds that time"

struct session_profile {
    struct session_reader reader;
    struct selection selection;
    char *process;
    struct profile *profile;
    struct stack_copier copier;
    struct intern_set types; /* held; each with its enum sample_event, plus 1 */
    bool was_asked_for;      /* by the session's body */
    bool saw_sampling;
    bool saw_process; /* one that was asked for, be it without samples */
    bool saw_record;
    bool saw_blind_sample;
    bool lacks_beginning;
};

static bool answers_to(const struct origin *origin, const char *key)
{
    uint64_t pid;
    return !key || strcmp(origin->id.text, key) == 0 || strcmp(origin->name, key) == 0 ||
           (parse_unsigned(key, &pid) && pid == origin->pid);
}

/* SAMPLE_EVENT_COUNT for a type that is of no interest. */
static enum sample_event classify(struct session_profile *self, struct event_type *type)
{
    uint32_t *known = intern_set_value_of(&self->types, &type, sizeof(struct event_type *));
    if (!*known) {
        event_type_hold(type);
        enum sample_event event = sample_event_of(&type->schema);
        bool is_wanted = event != SAMPLE_EVENT_COUNT && answers_to(type->origin, self->process);
        self->saw_sampling |= event != SAMPLE_EVENT_COUNT;
        self->saw_process |= is_wanted;
        *known = 1 + (is_wanted ? event : SAMPLE_EVENT_COUNT);
    }
    return *known - 1;
}

/* Reading passes over whatever lies outside the range of time, and so cannot tell what the session has. */
static void survey(struct session_profile *self, const struct session *session)
{
    event_type_list types;
    session_types(session, &types);
    for (size_t i = 0; i < types.count; i++)
        if (sample_event_of(&types.items[i]->schema) != SAMPLE_EVENT_COUNT)
            classify(self, types.items[i]);
    free(types.items);
    origin_list origins;
    session_origins(session, &origins);
    for (size_t i = 0; i < origins.count; i++)
        self->saw_process |= answers_to(origins.items[i], self->process);
    free(origins.items);
}

static void check_filter(struct session_profile *self, const struct session *session)
{
    warning_list warnings = {0};
    session_advise_on_query(&warnings, session, self->selection.filter, NULL);
    for (size_t i = 0; i < warnings.count; i++)
        profile_warn(self->profile, warnings.items[i], false);
    warnings_clear(&warnings);
}

struct session_profile *session_profile_open(struct session *session, struct selection *selection, const char *process)
{
    struct session_profile *self = allocate(sizeof *self);
    struct profile_options options = session->spec.profile;
    *self = (struct session_profile){
        .selection = *selection,
        .process = process ? copy_string(process) : NULL,
        .profile =
            profile_create(options.frequency ? options : (struct profile_options){DEFAULT_FREQUENCY, SAMPLER_CPU}),
        .types.value_bytes = sizeof(uint32_t),
        .was_asked_for = options.frequency > 0,
    };
    *selection = (struct selection){0};
    self->copier.to = self->profile->table;
    survey(self, session);
    check_filter(self, session);
    struct reading reading = selection_reading(&self->selection);
    session_reader_open(&self->reader, session, &reading);
    return self;
}

void session_profile_close(struct session_profile *self)
{
    if (!self)
        return;
    for (uint32_t number = 1; number <= intern_set_count(&self->types); number++)
        event_type_release(*(struct event_type *const *)intern_set_key(&self->types, number));
    intern_set_clear(&self->types);
    stack_copier_close(&self->copier);
    session_reader_close(&self->reader);
    selection_clear(&self->selection);
    profile_destroy(self->profile);
    free(self->process);
    free(self);
}

static bool text_is(struct field_value value, const char *text)
{
    return value.bytes && value.length == strlen(text) && memcmp(value.bytes, text, value.length) == 0;
}

static void note_method(struct session_profile *self, const uint8_t *fields)
{
    struct profile *profile = self->profile;
    uint32_t frequency = (uint32_t)payload_take(RINGSIDE_TYPE_U32, &fields).number;
    struct field_value mode = payload_take(RINGSIDE_TYPE_STR, &fields);
    struct field_value sampler = payload_take(RINGSIDE_TYPE_STR, &fields);
    profile->options.frequency = MAX(MIN(frequency, SECOND), 1);
    profile->options.mode = text_is(mode, profile_mode_names[SAMPLER_WALL]) ? SAMPLER_WALL : SAMPLER_CPU;
    self->saw_blind_sample |= text_is(sampler, SAMPLER_BLIND_MECHANISM);
    if (!profile->sampler[0] && sampler.bytes)
        snprintf(profile->sampler, sizeof profile->sampler, "%.*s", (int)sampler.length, (const char *)sampler.bytes);
    else if (profile->sampler[0] && !text_is(sampler, profile->sampler))
        snprintf(profile->sampler, sizeof profile->sampler, "mixed");
}

static void take_sample(struct session_profile *self, const struct log_record *record)
{
    struct profile *profile = self->profile;
    struct origin *origin = record->type->origin;
    const uint8_t *fields = log_record_payload(record);
    uint64_t weight = payload_take(RINGSIDE_TYPE_U64, &fields).number;
    note_method(self, fields);
    profile->from = profile->from ? MIN(profile->from, record->time) : record->time;
    profile->to = MAX(profile->to, record->time);

    uint32_t number = record->has_context ? log_record_context(record)->stack : 0, node;
    stack_store_await(origin->stacks, number);
    struct stack_table *table = stack_store_find(origin->stacks, number, &node);
    if (table && !profile_is_full(profile)) {
        profile_add(profile, origin, record->tid, stack_copier_copy(&self->copier, table, node), weight);
    } else {
        profile->lost++;
        profile_warn(profile,
                     table ? "it has as many distinct stacks as a profile can hold, and later samples are lost"
                           : "the stacks of some samples are no longer known, and those count as lost",
                     false);
    }
    stack_table_release(table);
}

static void take_notice(struct profile *profile, const struct log_record *record)
{
    const struct origin *origin = record->type->origin;
    const uint8_t *fields = log_record_payload(record);
    bool ended = payload_take(RINGSIDE_TYPE_BOOL, &fields).number;
    struct field_value message = payload_take(RINGSIDE_TYPE_STR, &fields);
    AUTO_FREE char *text = format_string("%s (pid %u): %.*s", origin->name, origin->pid, (int)MIN(message.length, KIB),
                                         message.bytes ? (const char *)message.bytes : "");
    profile_warn(profile, text, ended || text_is(message, SAMPLER_PAUSED));
}

/* A flight recorder always lacks its beginning, which matters only if that was asked for. */
static void note_beginning(struct session_profile *self, int64_t first_held)
{
    if (self->selection.to && self->selection.to < first_held)
        profile_warn(self->profile, TIME_IS_GONE, true);
    else if (self->selection.from && self->selection.from < first_held)
        profile_warn(self->profile, "the session no longer holds the beginning of that time", true);
}

static void take_record(struct session_profile *self, const struct log_record *record)
{
    if (!self->saw_record && self->lacks_beginning)
        note_beginning(self, record->time);
    self->saw_record = true;
    enum sample_event event = classify(self, record->type);
    if (event == SAMPLE_EVENT_COUNT || !selection_spans_time(&self->selection, record->time) ||
        !log_record_has_fields(record))
        return;
    profile_add_origin(self->profile, record->type->origin);
    if (event == SAMPLE_EVENT_LOST)
        self->profile->lost += payload_field(&record->type->schema, log_record_payload(record), 0).number;
    else if (event == SAMPLE_EVENT_NOTICE)
        take_notice(self->profile, record);
    else if (selection_filter_passes(&self->selection, record))
        take_sample(self, record);
}

bool session_profile_take_turn(struct session_profile *self)
{
    for (int64_t until = time_now(CLOCK_MONOTONIC) + TURN; time_now(CLOCK_MONOTONIC) < until;) {
        struct log_stretch stretch = session_reader_read(&self->reader);
        if (stretch.gap == 0 && stretch.size == 0)
            return true;
        self->lacks_beginning |= stretch.gap > 0 && !self->saw_record;
        if (stretch.gap > 0 && self->saw_record)
            profile_warn(self->profile, "some of the session's records are gone, or are damaged", true);
        uint64_t records = 0, most = session_reader_records_left(&self->reader);
        size_t bytes = 0;
        for (; bytes < stretch.size && records < most; records++) {
            const struct log_record *record = (const void *)(stretch.bytes + bytes);
            take_record(self, record);
            bytes += log_record_length(record);
        }
        if (records > 0)
            session_reader_advance(&self->reader, records, bytes);
    }
    return false;
}

static void note_faults(struct session_profile *self)
{
    WITH_STATE_LOCK;
    for (size_t i = 0; i < PROFILE_MAX_WARNINGS; i++) {
        AUTO_FREE char *fault = session_describe_fault(self->reader.session, i, &(bool){false});
        if (!fault)
            return;
        profile_warn(self->profile, fault, true);
    }
}

/* The notice that gives the reason comes once, and may lie before the time that was read. */
static void note_blindness(struct profile *profile)
{
    for (size_t i = 0; i < profile->warnings.count; i++)
        if (strstr(profile->warnings.items[i], SAMPLER_BLIND))
            return;
    profile_warn(profile, SAMPLER_BLIND " where the sampler is " SAMPLER_BLIND_MECHANISM, false);
}

struct profile *session_profile_finish(struct session_profile *self, struct error *error)
{
    struct profile *profile = self->profile;
    if (!self->saw_sampling && !self->was_asked_for) {
        error_set(error, ERROR_CONFLICT,
                  "the session has no samples; it needs \"profile\":{} in its body, or `ringside record --profile`");
        return NULL;
    }
    if (self->saw_sampling && !self->saw_process) {
        error_set(error, ERROR_NOT_FOUND, "process: the session has no samples of \"%.64s\"", self->process);
        return NULL;
    }
    if (!self->saw_record && self->lacks_beginning)
        profile_warn(profile, TIME_IS_GONE, true);
    if (self->saw_blind_sample)
        note_blindness(profile);
    note_faults(self);
    profile_warn_of_unnamed(profile);
    self->profile = NULL;
    return profile;
}
