#include "server/metrics/server_metrics.h"

#include <dirent.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "config.h"
#include "server/base/limit_table.h"
#include "server/metrics/exposition.h"
#include "server/outbound/outbound.h"
#include "server/recordings/store.h"
#include "server/sessions/stream.h"
#include "server/triggers/trigger.h"

/* The status that proxies log for a client that left before its answer. */
#define CLIENT_LEFT 499

static uint64_t requests_by_status[600];
static int64_t started_at;

__attribute__((constructor)) static void note_start(void)
{
    started_at = time_now(CLOCK_REALTIME);
}

void metrics_count_request(unsigned status)
{
    requests_by_status[status > 0 && status < COUNT_OF(requests_by_status) ? status : CLIENT_LEFT]++;
}

static void write_processes(struct buffer *text)
{
    uint64_t counts[PROCESS_EXITED + 1] = {0};
    const struct process *process;
    TAILQ_FOREACH (process, processes_all(), link)
        counts[process->state]++;
    metric_begin(text, "ringside_processes", "Processes that the server lists.");
    metric_count(text, "ringside_processes", "state=\"suspended\"", counts[PROCESS_SUSPENDED]);
    metric_count(text, "ringside_processes", "state=\"running\"", counts[PROCESS_RUNNING]);
    metric_count(text, "ringside_processes", "state=\"exited\"", counts[PROCESS_EXITED]);
    struct process_totals totals = processes_totals();
    metric_single(text, "ringside_events_total", "Events of all processes, past ones too.", totals.events);
    metric_single(text, "ringside_lost_events_total", "Events that they lost.", totals.lost);
}

static void write_sessions(struct buffer *text)
{
    uint64_t running = 0, stopped = 0;
    const struct session *session;
    TAILQ_FOREACH (session, sessions_all(), link)
        if (!session->spec.tap)
            *(session->phase == SESSION_STOPPED ? &stopped : &running) += 1;
    metric_begin(text, "ringside_sessions", "Sessions and recordings, without those that triggers watch through.");
    metric_count(text, "ringside_sessions", "state=\"running\"", running);
    metric_count(text, "ringside_sessions", "state=\"stopped\"", stopped);
    metric_single(text, "ringside_recordings_bytes", "What recordings take of the quota.", store_used_bytes());
    metric_single(text, "ringside_recordings_quota_bytes", "The quota for all recordings.", store_quota_bytes());
}

static void write_trigger_counts(struct buffer *text, const char *name, const char *help, bool of_suppressed)
{
    metric_begin(text, name, help);
    const struct trigger *trigger;
    TAILQ_FOREACH (trigger, triggers_all(), link) {
        AUTO_BUFFER labels = {0};
        metric_label(&labels, "trigger", trigger->id.text);
        metric_label(&labels, "name", trigger_label(trigger));
        metric_count(text, name, buffer_text(&labels), of_suppressed ? trigger->suppressed : trigger->fires);
    }
}

static void write_triggers(struct buffer *text)
{
    uint64_t count = 0;
    const struct trigger *trigger;
    TAILQ_FOREACH (trigger, triggers_all(), link)
        count++;
    metric_single(text, "ringside_triggers", "Triggers that exist.", count);
    write_trigger_counts(text, "ringside_trigger_fires_total", "How often a trigger has fired.", false);
    write_trigger_counts(text, "ringside_trigger_suppressed_total", "How often it was held back.", true);
}

static void write_seconds(struct buffer *text, const char *name, const char *help, int64_t time)
{
    metric_begin(text, name, help);
    metric_real(text, name, NULL, (double)time / SECOND);
}

static void write_streams(struct buffer *text)
{
    struct stream_totals totals = event_streams_totals();
    metric_single(text, "ringside_stream_bytes_total", "Records given to streams, as text.", totals.given_bytes);
    metric_single(text, "ringside_stream_encoded_bytes_total", "The part that had to be encoded.",
                  totals.encoded_bytes);
    write_seconds(text, "ringside_stream_encoding_seconds_total", "The processor time that it took.",
                  totals.encoding_time);
}

static void write_http(struct buffer *text, struct http_load load)
{
    metric_single(text, "ringside_http_connections", "Open connections of clients.", load.connections);
    metric_single(text, "ringside_http_requests_in_flight", "Requests and streams under way.", load.requests);
    metric_begin(text, "ringside_http_requests_total", "Requests that have ended, by status.");
    for (unsigned status = 0; status < COUNT_OF(requests_by_status); status++) {
        char label[16];
        if (requests_by_status[status] == 0 && status != 200)
            continue;
        snprintf(label, sizeof label, "code=\"%u\"", status);
        metric_count(text, "ringside_http_requests_total", label, requests_by_status[status]);
    }
    struct outbound_totals outbound = outbound_totals();
    metric_single(text, "ringside_outbound_dropped_total", "Items for collectors and webhooks that were given up.",
                  outbound.dropped);
    metric_single(text, "ringside_outbound_queued_bytes", "What waits to be sent to them.", outbound.queued_bytes);
}

static void write_limits(struct buffer *text)
{
    metric_single(text, "ringside_memory_used_bytes", "What counts against the memory budget.", memory_used());
    metric_single(text, "ringside_memory_budget_bytes", "The memory budget.", memory_budget());
    metric_begin(text, "ringside_refusals_total", "Requests, agents and other work that a limit refused.");
    for (enum refusal refusal = 0; refusal < REFUSAL_KINDS; refusal++) {
        AUTO_BUFFER labels = {0};
        metric_label(&labels, "limit", refusal_name(refusal));
        metric_count(text, "ringside_refusals_total", buffer_text(&labels), refusal_total(refusal));
    }
}

void server_metrics_write(struct buffer *text, struct http_load load)
{
    metric_begin(text, "ringside_build_info", "The server's version.");
    metric_count(text, "ringside_build_info", "version=\"" PACKAGE_VERSION "\"", 1);
    write_processes(text);
    write_sessions(text);
    write_triggers(text);
    write_limits(text);
    write_streams(text);
    write_http(text, load);
}

static void write_memory(struct buffer *text)
{
    char line[256], *rest;
    FILE *file = fopen("/proc/self/statm", "re");
    if (!file)
        return;
    if (fgets(line, sizeof line, file)) {
        uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE), mapped = strtoull(line, &rest, 10);
        metric_single(text, "process_virtual_memory_bytes", "The server's address space.", mapped * page);
        metric_single(text, "process_resident_memory_bytes", "Its resident memory.", strtoull(rest, NULL, 10) * page);
    }
    fclose(file);
}

static void write_descriptors(struct buffer *text)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        metric_single(text, "process_max_fds", "The most descriptors that it may have open.", limit.rlim_cur);
    DIR *listing = opendir("/proc/self/fd");
    if (!listing)
        return;
    uint64_t count = 0;
    for (const struct dirent *entry; (entry = readdir(listing));)
        count += entry->d_name[0] != '.';
    closedir(listing);
    metric_single(text, "process_open_fds", "Its open descriptors.", count - 1); /* less the listing's own */
}

void server_metrics_write_resources(struct buffer *text)
{
    write_seconds(text, "process_cpu_seconds_total", "The server's processor time.",
                  time_now(CLOCK_PROCESS_CPUTIME_ID));
    write_seconds(text, "process_start_time_seconds", "When it started, since 1970.", started_at);
    write_memory(text);
    write_descriptors(text);
}
