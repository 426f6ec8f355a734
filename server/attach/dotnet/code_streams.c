#include "server/attach/dotnet/code_streams.h"

#include "server/attach/dotnet/layout.h"
#include "server/processes/code_refresh.h"

/* By then the other threads' news of the same moment has come as well. */
#define SETTLING_TIME (250 * MILLISECOND)

#define RETRY_DELAY (300 * MILLISECOND)
#define MAX_FAILURES 5

static void take_event(void *context, const struct nettrace_event *event)
{
    struct code_streams *streams = context;
    const struct dotnet_stream *any = streams->ending ? streams->ending : streams->live;
    if (any && any->parser.frequency)
        streams->clock_offset = dotnet_stream_clock_offset(any);
    dotnet_code_take_event(&streams->code, event, event->time + streams->clock_offset);
    if (streams->step != REFRESH_NONE)
        streams->code.process->rundowns.progress_at = time_now(CLOCK_MONOTONIC_COARSE);
}

static void note_hole(struct code_streams *streams)
{
    struct process *process = streams->code.process;
    streams->code.has_holes = true;
    code_refresh_note_loss(process, MAX(process->code.latest_change, process->connected_at));
}

static void take_loss(void *context, uint32_t tid, uint64_t count)
{
    (void)tid, (void)count;
    note_hole(context);
}

static struct dotnet_stream *start(struct code_streams *streams, bool for_rundown)
{
    static const struct rule changes = {RUNTIME_PROVIDER, RINGSIDE_LEVEL_VERBOSE, DOTNET_CODE_KEYWORDS, 0, false};
    static const struct rule nothing = {"Ringside-None", RINGSIDE_LEVEL_CRITICAL, 0, 0, false};
    return dotnet_stream_start(streams->port,
                               &(struct dotnet_subscription){for_rundown ? &nothing : &changes, 1, for_rundown},
                               (struct nettrace_listener){take_event, take_loss, streams}, streams->signal);
}

static void wake(uv_timer_t *timer)
{
    uv_async_send(timer->data);
}

void code_streams_open(struct code_streams *streams, struct process *process, const struct dotnet_port *port,
                       uv_async_t *signal)
{
    *streams = (struct code_streams){.port = port, .signal = signal, .timer = loop_create_timer(signal)};
    dotnet_code_init(&streams->code, process);
    streams->live = start(streams, false);
    streams->standby = start(streams, true);
}

static void drop_streams(struct code_streams *streams)
{
    dotnet_stream_destroy(&streams->live);
    dotnet_stream_destroy(&streams->standby);
    dotnet_stream_destroy(&streams->ending);
    streams->code.listing = false;
    streams->step = REFRESH_NONE;
}

void code_streams_close(struct code_streams *streams)
{
    struct process *process = streams->code.process;
    if (!code_streams_have_ended(streams))
        code_map_begin_doubt(&process->code, process->code.latest_change);
    drop_streams(streams);
    loop_discard(streams->timer);
    dotnet_code_clear(&streams->code);
}

static bool all_are_over(const struct code_streams *streams)
{
    return dotnet_stream_is_over(streams->live) && dotnet_stream_is_over(streams->standby) &&
           dotnet_stream_is_over(streams->ending);
}

static const char *fault_of(const struct dotnet_stream *stream)
{
    return stream ? stream->fault : NULL;
}

static bool has_given_up(const struct code_streams *streams)
{
    return streams->failures >= MAX_FAILURES;
}

/* Once the others have given what they have, starts over: with a rundown, nothing that broke matters any more. */
static void recover(struct code_streams *streams, const char *fault)
{
    struct dotnet_stream *all[] = {streams->live, streams->standby, streams->ending};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        if (all[i])
            dotnet_stream_stop(all[i]);
    if (!streams->code.has_holes)
        note_hole(streams);
    if (!all_are_over(streams))
        return;
    drop_streams(streams);
    streams->retry_at = time_now(CLOCK_MONOTONIC) + RETRY_DELAY;
    streams->failures++;
    if (has_given_up(streams)) {
        process_warn(streams->code.process, "its .NET code is no longer followed: %s", fault);
        code_map_overflow(&streams->code.process->code);
    }
}

static void retry_if_due(struct code_streams *streams)
{
    if (streams->live || streams->port_is_gone || has_given_up(streams) ||
        time_now(CLOCK_MONOTONIC) < streams->retry_at)
        return;
    streams->live = start(streams, false);
    streams->standby = start(streams, true);
}

/* The successor is asked for first, and the runtime obeys in turn, so no event falls between the two. */
static void replace(struct code_streams *streams, struct dotnet_stream **stream)
{
    dotnet_stream_destroy(&streams->ending);
    streams->ending = *stream;
    *stream = start(streams, stream == &streams->standby);
    dotnet_stream_stop(streams->ending);
}

static void begin_listing(struct code_streams *streams)
{
    streams->step = REFRESH_LISTING;
    streams->listed_at = time_now(CLOCK_MONOTONIC);
    streams->is_healing = streams->code.has_holes;
    streams->code.has_holes = streams->code.lacks_precompiled = false;
    replace(streams, &streams->standby);
}

static void advance_refresh(struct code_streams *streams)
{
    struct dotnet_code *code = &streams->code;
    bool can_ask = streams->live->state == STREAM_RUNNING && streams->standby->state == STREAM_RUNNING;
    bool has_ended = dotnet_stream_is_over(streams->ending);
    if (streams->step == REFRESH_NONE && can_ask) {
        streams->fresh_until = time_now(CLOCK_MONOTONIC);
        streams->is_healing = false;
        streams->step = REFRESH_FLUSHING;
        /* With nothing in the map yet, there is no unload to miss. */
        if (code->knows_the_past)
            replace(streams, &streams->live);
        else
            begin_listing(streams);
    } else if (streams->step == REFRESH_FLUSHING && has_ended) {
        if (!code->has_holes && !code->lacks_precompiled)
            streams->step = REFRESH_APPLYING;
        else if (can_ask)
            begin_listing(streams);
    } else if (streams->step == REFRESH_LISTING && has_ended) {
        streams->fresh_until = time_now(CLOCK_MONOTONIC);
        streams->step = REFRESH_APPLYING;
        code->knows_the_past = true;
        code->listing = false;
    }
}

/* Returns whether all that is due has been applied. */
static bool apply_news(struct code_streams *streams)
{
    struct dotnet_code *code = &streams->code;
    bool is_last = all_are_over(streams);
    if (!is_last && (code->listing || !code->knows_the_past))
        return false;
    int64_t settled =
        MAX(time_now(CLOCK_MONOTONIC) - SETTLING_TIME, streams->step == REFRESH_APPLYING ? streams->fresh_until : 0);
    bool done = dotnet_code_apply(code, is_last ? INT64_MAX : settled);
    if (!done)
        uv_async_send(streams->signal);
    return done;
}

static bool finish_refresh(struct code_streams *streams)
{
    if (streams->is_healing)
        dotnet_code_sweep(&streams->code, streams->listed_at);
    dotnet_stream_destroy(&streams->ending);
    streams->step = REFRESH_NONE;
    streams->is_healing = false;
    streams->failures = 0;
    return true;
}

bool code_streams_advance(struct code_streams *streams, bool refresh)
{
    retry_if_due(streams);
    const char *fault = fault_of(streams->live)      ? fault_of(streams->live)
                        : fault_of(streams->standby) ? fault_of(streams->standby)
                                                     : fault_of(streams->ending);
    bool is_vacuous = streams->is_fresh_start || streams->code.process->state == PROCESS_SUSPENDED;
    if (fault)
        recover(streams, fault);
    else if (refresh && streams->live && !streams->port_is_gone && !is_vacuous)
        advance_refresh(streams);
    bool applied = apply_news(streams);

    bool awaits_retry = !streams->live && !has_given_up(streams);
    if ((awaits_retry || (applied && dotnet_code_has_news(&streams->code))) && !uv_is_active((void *)streams->timer))
        loop_start_timer(streams->timer, wake, SETTLING_TIME / 2);
    if (refresh && (is_vacuous || has_given_up(streams))) {
        streams->is_fresh_start = false;
        return true;
    }
    return !fault && applied && streams->step == REFRESH_APPLYING && finish_refresh(streams);
}

void code_streams_note_fresh_start(struct code_streams *streams)
{
    streams->is_fresh_start = streams->code.knows_the_past = streams->code.lacks_precompiled = true;
}

bool code_streams_have_started(const struct code_streams *streams)
{
    return !streams->standby || streams->standby->state != STREAM_STARTING;
}

bool code_streams_have_ended(const struct code_streams *streams)
{
    return all_are_over(streams) && !dotnet_code_has_news(&streams->code);
}

bool code_streams_are_whole(const struct code_streams *streams)
{
    return has_given_up(streams) || (streams->code.knows_the_past && !streams->code.has_holes && !streams->is_healing);
}
