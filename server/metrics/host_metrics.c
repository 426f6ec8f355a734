#include "server/metrics/host_metrics.h"

#include <stdio.h>

#include "server/base/intern_set.h"
#include "server/base/limits.h"
#include "server/metrics/exposition.h"
#include "server/processes/process.h"

#define PART_BYTES (128 * KIB)

/* clang-format off */
#define EACH_FIGURE(FIGURE) \
    FIGURE("events_total", "Events that came from a process.", process->events) \
    FIGURE("lost_events_total", "Events that it lost.", process->lost) \
    FIGURE("undecodable_events_total", "Its events that could not be decoded.", process->undecodable) \
    FIGURE("buffer_bytes", "The size of its buffer.", process->buffer_bytes) \
    FIGURE("buffer_peak_bytes", "The most of its buffer that was in use lately.", process->buffer_peak_bytes) \
    FIGURE("code_ranges", "Its live ranges of generated code.", code_map_range_count(&process->code)) \
    FIGURE("omitted_series", "Its counters and gauges that this scrape has no room for.", omitted)
/* clang-format on */

#define DESCRIBE_FIGURE(name, help, value) {"ringside_process_" name, help, ROLE_EVENT},
#define READ_FIGURE(name, help, value) value,

static const struct family {
    const char *name;
    const char *help;
    enum event_role role; /* of the host's own cells; ROLE_EVENT for a figure */
} families[] = {
    EACH_FIGURE(DESCRIBE_FIGURE) /* these come first, in the order of a host's `figures` */
    {"ringside_host_total", "A counter that a process defines.", ROLE_COUNTER},
    {"ringside_host_value", "A gauge that a process defines.", ROLE_GAUGE},
};

struct host {
    struct buffer labels;
    uint64_t figures[COUNT_OF(families) - 2];
    ARRAY_OF(struct process_counter) counters; /* each holds its type */
};

struct host_metrics {
    ARRAY_OF(struct host) hosts;
    size_t next_family;
    size_t next_host;
};

static struct host copy_host(const struct process *process, size_t room)
{
    size_t omitted = process->counters.count > room ? process->counters.count - room : 0;
    struct host host = {.figures = {EACH_FIGURE(READ_FIGURE)}};
    char pid[16];
    snprintf(pid, sizeof pid, "%u", process->pid);
    metric_label(&host.labels, "process", process->id.text);
    metric_label(&host.labels, "pid", pid);
    metric_label(&host.labels, "service_name", process->name);
    metric_label(&host.labels, "runtime", process->runtime);
    for (size_t i = 0; i < process->counters.count - omitted; i++) {
        event_type_hold(process->counters.items[i].type);
        ARRAY_APPEND(&host.counters, process->counters.items[i]);
    }
    return host;
}

struct host_metrics *host_metrics_take(void)
{
    struct host_metrics *metrics = allocate_zeroed(sizeof *metrics);
    size_t room = LIMIT_METRICS_HOST_SERIES;
    struct process *process;
    TAILQ_FOREACH (process, processes_all(), link) {
        if (!process->feed)
            continue;
        process->feed->catch_up(process);
        struct host host = copy_host(process, room);
        room -= host.counters.count;
        ARRAY_APPEND(&metrics->hosts, host);
    }
    return metrics;
}

/* Two cells may have one name, or names that differ only in bytes that are not UTF-8. The later ones are numbered. */
static void write_cells(struct buffer *text, const struct family *family, const struct host *host)
{
    AUTO_INTERN_SET seen = {.value_bytes = sizeof(uint32_t)};
    AUTO_BUFFER labels = {0};
    for (size_t i = 0; i < host->counters.count; i++) {
        const struct process_counter *counter = &host->counters.items[i];
        const struct schema *schema = &counter->type->schema;
        if (schema->role != family->role)
            continue;
        labels.length = 0;
        buffer_append(&labels, host->labels.bytes, host->labels.length);
        metric_label(&labels, "provider", schema->provider);
        metric_label(&labels, "name", schema->name);
        uint32_t *uses =
            intern_set_value_of(&seen, labels.bytes + host->labels.length, labels.length - host->labels.length);
        if (++*uses > 1)
            buffer_printf(&labels, ",duplicate=\"%u\"", *uses);
        /* A cell that could not be read yet has no value, and 0 would be a wrong one. */
        if (counter->was_read && family->role == ROLE_GAUGE)
            metric_real(text, family->name, buffer_text(&labels), counter->level);
        else if (counter->was_read)
            metric_count(text, family->name, buffer_text(&labels), counter->total);
    }
}

bool host_metrics_write(struct host_metrics *metrics, struct buffer *text)
{
    size_t enough = text->length + PART_BYTES;
    for (; metrics->next_family < COUNT_OF(families); metrics->next_family++, metrics->next_host = 0) {
        const struct family *family = &families[metrics->next_family];
        if (metrics->next_host == 0)
            metric_begin(text, family->name, family->help);
        while (metrics->next_host < metrics->hosts.count) {
            struct host *host = &metrics->hosts.items[metrics->next_host++];
            if (family->role == ROLE_EVENT)
                metric_count(text, family->name, buffer_text(&host->labels), host->figures[metrics->next_family]);
            else
                write_cells(text, family, host);
            if (text->length >= enough)
                return true;
        }
    }
    return false;
}

void host_metrics_free(struct host_metrics *metrics)
{
    for (size_t i = 0; i < metrics->hosts.count; i++) {
        struct host *host = &metrics->hosts.items[i];
        for (size_t column = 0; column < host->counters.count; column++)
            event_type_release(host->counters.items[column].type);
        free(host->counters.items);
        buffer_free(&host->labels);
    }
    free(metrics->hosts.items);
    free(metrics);
}
