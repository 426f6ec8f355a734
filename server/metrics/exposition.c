#include "server/metrics/exposition.h"

#include <inttypes.h>
#include <math.h>

#include "proto/utf8.h"
#include "server/json/values.h"

void metric_begin(struct buffer *text, const char *name, const char *help)
{
    const char *last_word = strrchr(name, '_');
    bool is_counter = last_word && strcmp(last_word, "_total") == 0;
    buffer_printf(text, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, is_counter ? "counter" : "gauge");
}

/* One byte that is not UTF-8 would make Prometheus drop the whole scrape. */
void metric_label(struct buffer *labels, const char *name, const char *value)
{
    buffer_printf(labels, "%s%s=\"", labels->length ? "," : "", name);
    for (const char *at = value, *end = value + strlen(value); at < end;) {
        bool valid = true;
        size_t size = (uint8_t)*at < 0x80 ? 1 : utf8_sequence((const uint8_t *)at, (size_t)(end - at), &valid);
        if (!valid)
            buffer_append_text(labels, UTF8_REPLACEMENT);
        else if (*at == '\n' || *at == '"' || *at == '\\')
            buffer_printf(labels, "\\%c", *at == '\n' ? 'n' : *at);
        else
            buffer_append(labels, at, size);
        at += size;
    }
    buffer_append_text(labels, "\"");
}

static void begin_series(struct buffer *text, const char *name, const char *labels)
{
    if (labels)
        buffer_printf(text, "%s{%s} ", name, labels);
    else
        buffer_printf(text, "%s ", name);
}

void metric_count(struct buffer *text, const char *name, const char *labels, uint64_t value)
{
    begin_series(text, name, labels);
    buffer_printf(text, "%" PRIu64 "\n", value);
}

void metric_real(struct buffer *text, const char *name, const char *labels, double value)
{
    begin_series(text, name, labels);
    if (isfinite(value))
        buffer_end_at(text, json_put_double(buffer_reserve(text, JSON_SCALAR_ROOM), value));
    else
        buffer_append_text(text, isnan(value) ? "NaN" : value > 0 ? "+Inf" : "-Inf");
    buffer_append_text(text, "\n");
}

void metric_single(struct buffer *text, const char *name, const char *help, uint64_t value)
{
    metric_begin(text, name, help);
    metric_count(text, name, NULL, value);
}
