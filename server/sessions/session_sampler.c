#include "server/sessions/session_sampler.h"

#include "server/base/clock.h"
#include "server/naming/namer.h"
#include "server/sampling/sample_events.h"
#include "server/sessions/member.h"

struct session_sampler {
    struct session *session;
    struct process *process;
    struct sampler *sampler; /* NULL once it has finished */
    struct log_pen pens[SAMPLE_EVENT_COUNT];
    uint64_t unnumbered; /* samples for whose stacks there was no room */
    uint64_t lost_told;
    size_t warnings_told;
    uint32_t pauses_told;
    bool stopped;
    char *failure;
};

static struct event_type *type_of(struct process *process, enum sample_event event)
{
    for (size_t i = 0; i < process->outside_types.count; i++)
        if (sample_event_of(&process->outside_types.items[i]->schema) == event)
            return process->outside_types.items[i];
    return process_add_outside_type(process, &sample_event_schemas[event]);
}

static void append(struct session_sampler *self, enum sample_event event, int64_t time, uint32_t tid,
                   const uint8_t *payload, const uint8_t *end, uint32_t stack)
{
    struct session *session = self->session;
    uint32_t size = (uint32_t)(end - payload);
    if (session->full)
        return;
    struct log_room room =
        session_log_find_room(&session->log, &self->pens[event], log_record_bytes(size, stack), false);
    session->full = !room.at;
    if (room.at) {
        log_room_put(&room, time, tid, payload, size);
        if (stack)
            log_room_add_context(&room, size, &(struct record_context){.stack = stack});
        session_log_publish(&session->log, room);
        session->events++;
    }
    /* Readers hear of a sample when it has its names. */
    if (!stack || session->full)
        loop_announce_change();
}

static uint8_t *put_text(uint8_t *at, const char *text, size_t most)
{
    size_t length = strnlen(text, most);
    return put_bytes(put_number(at, length, sizeof(uint32_t)), text, length);
}

static void tell(struct session_sampler *self, int64_t time, bool ended, const char *message)
{
    uint8_t payload[1024];
    uint8_t *end = put_text(put_number(payload, ended, 1), message, sizeof payload - 8);
    append(self, SAMPLE_EVENT_NOTICE, time ? time : clock_wall_now(), 0, payload, end, 0);
}

static void note_failure(struct session_sampler *self, const struct error *error)
{
    self->failure = copy_string(error->detail);
    self->session->warnings_serial = 0;
}

static void tell_news(struct session_sampler *self, int64_t time)
{
    const struct sampler_status *status = sampler_status(self->sampler);
    uint64_t lost = status->lost + self->unnumbered - self->lost_told;
    if (lost > 0)
        append(self, SAMPLE_EVENT_LOST, time, 0, (const uint8_t *)&lost, (const uint8_t *)(&lost + 1), 0);
    self->lost_told += lost;
    while (self->warnings_told < status->warning_count)
        tell(self, time, false, status->warnings[self->warnings_told++]);
    /* Not at `time`, since the first samples to arrive after a pause are from before it. */
    uint32_t pauses = sampler_pauses(self->sampler);
    if (pauses != self->pauses_told)
        tell(self, status->ended, false, SAMPLER_PAUSED);
    self->pauses_told = pauses;
}

static void take_sample(void *context, const struct sample *sample)
{
    struct session_sampler *self = context;
    const struct profile_options *options = &self->session->spec.profile;
    const char *mechanism = sampler_status(self->sampler)->mechanism;
    uint32_t stack = stack_intern(self->process, sample);
    self->unnumbered += !stack;
    if (!stack)
        return;
    uint8_t payload[96], *at = put_number(payload, (uint64_t)sample->weight, sizeof(uint64_t));
    at = put_number(at, options->frequency, sizeof(uint32_t));
    at = put_text(put_text(at, profile_mode_names[options->mode], 32), mechanism ? mechanism : "", 32);
    append(self, SAMPLE_EVENT_SAMPLE, sample->time, sample->tid, payload, at, stack);
    tell_news(self, sample->time);
}

struct session_sampler *session_sampler_start(struct session *session, struct process *process)
{
    const struct profile_options *options = &session->spec.profile;
    if (!options->frequency)
        return NULL;
    struct session_sampler *self = allocate(sizeof *self);
    *self = (struct session_sampler){.session = session, .process = process};
    for (enum sample_event event = 0; event < SAMPLE_EVENT_COUNT; event++)
        self->pens[event].type = type_of(process, event);
    struct error error;
    struct sampler_request request = {options->mode, options->frequency, .take = take_sample, .context = self};
    self->sampler = sampler_start(process, &request, &error);
    if (!self->sampler) {
        note_failure(self, &error);
        tell(self, 0, true, error.detail);
    }
    return self;
}

void session_sampler_stop(struct session_sampler *self)
{
    if (!self || !self->sampler)
        return;
    self->stopped = true;
    sampler_stop(self->sampler);
}

bool session_sampler_has_answered(const struct session_sampler *self)
{
    return !self || !self->sampler || sampler_status(self->sampler)->state == SAMPLER_FINISHED ||
           (!self->stopped && sampler_status(self->sampler)->state == SAMPLER_RUNNING);
}

void session_sampler_catch_up(struct session_sampler *self)
{
    if (!self || !self->sampler)
        return;
    const struct sampler_status *status = sampler_status(self->sampler);
    tell_news(self, status->ended ? status->ended : clock_wall_now());
    stack_intern_hurry(self->process);
    if (status->state != SAMPLER_FINISHED)
        return;
    if (status->failed)
        note_failure(self, &status->failure);
    if (sampler_early_end(status))
        tell(self, status->ended, true, sampler_early_end(status));
    sampler_destroy(self->sampler);
    self->sampler = NULL;
}

const char *session_sampler_failure(const struct session_sampler *self)
{
    return self ? self->failure : NULL;
}

void session_sampler_destroy(struct session_sampler *self)
{
    session_sampler_catch_up(self);
    if (self && self->sampler) {
        tell(self, 0, true, "the session ended before its last samples had arrived");
        sampler_destroy(self->sampler);
    }
    if (self)
        free(self->failure);
    free(self);
}
