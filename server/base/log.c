#include "server/base/log.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "proto/atomics.h"
#include "proto/utf8.h"
#include "server/base/error.h"
#include "server/base/limits.h"
#include "server/base/log_queue.h"
#include "server/base/mutex.h"

#define REPEAT_WINDOW (10 * SECOND)

/* The messages of one format, since `began`. */
struct kind {
    const char *format; /* NULL: the slot is free */
    int64_t began;
    uint64_t count;
    enum log_level level;
    char last[LIMIT_LOG_MESSAGE_BYTES]; /* of those that were left out */
};

static const char *const level_names[] = {"critical", "error", "warning", "info", "verbose"};

static bool is_open;
static enum log_level threshold = LOG_LEVEL_INFO;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the rest, and keeps the lines in order of time */
static enum log_format line_format;
static struct kind kinds[64];
static uint64_t dropped, dropped_audits;

/* ---- Lines ---- */

/* `body` ends up after the time and the level: as it is in text, or as more members in JSON. */
static bool add_line(const char *level, const char *before, const char *body, const char *after, size_t room)
{
    char time[48], head[128];
    struct timespec now = timespec_of(time_now(CLOCK_REALTIME));
    size_t length = strftime(time, sizeof time, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &(struct tm){0}));
    snprintf(time + length, sizeof time - length, ".%09ldZ", now.tv_nsec);
    bool is_json = line_format == LOG_FORMAT_JSON;
    snprintf(head, sizeof head, is_json ? "{\"time\":\"%s\",\"level\":\"%s\"," : "%s %s: ", time, level);
    return log_queue_add((const char *const[]){head, before, body, after, is_json ? "}\n" : "\n", NULL}, room);
}

/* As a JSON string. The line is valid UTF-8 with no control characters already. */
static const char *quote(char *quoted, const char *line)
{
    char *at = quoted;
    *at++ = '"';
    for (; *line; line++) {
        if (*line == '"' || *line == '\\')
            *at++ = '\\';
        *at++ = *line;
    }
    memcpy(at, "\"", sizeof "\"");
    return quoted;
}

/* Messages get half of the queue, so that they cannot crowd out the audit trail. */
static bool add_message(enum log_level level, const char *text, uint64_t repeats)
{
    char line[3 * LIMIT_LOG_MESSAGE_BYTES], quoted[sizeof line + 2], tail[64] = "";
    bool is_json = line_format == LOG_FORMAT_JSON;
    *utf8_copy_line(line, text, strlen(text)) = '\0';
    if (repeats > 0)
        snprintf(tail, sizeof tail, is_json ? ",\"repeats\":%" PRIu64 : " (and %" PRIu64 " more like it)", repeats);
    return add_line(level_names[level], is_json ? "\"message\":" : "", is_json ? quote(quoted, line) : line, tail,
                    LIMIT_LOG_QUEUE_BYTES / 2);
}

static void report_drops(void)
{
    char text[160];
    snprintf(text, sizeof text,
             "standard error was not read in time: %" PRIu64 " messages and %" PRIu64 " audit lines were dropped",
             dropped, dropped_audits);
    if (dropped + dropped_audits > 0 && add_message(LOG_LEVEL_ERROR, text, 0))
        dropped = dropped_audits = 0;
}

/* ---- Repeats ---- */

static void end_window(struct kind *kind)
{
    uint64_t left_out = kind->count - MIN(kind->count, LIMIT_LOG_REPEATS);
    if (left_out > 0 && !add_message(kind->level, kind->last, left_out - 1))
        dropped += left_out;
    kind->format = NULL;
    kind->count = 0;
}

/* A new one takes the slot of the oldest. */
static struct kind *kind_of(const char *format, int64_t now)
{
    struct kind *kind = kinds;
    for (struct kind *other = kinds; other < kinds + COUNT_OF(kinds) && kind->format != format; other++)
        kind = other->format == format || other->began < kind->began ? other : kind;
    if (kind->format != format || now - kind->began >= REPEAT_WINDOW) {
        end_window(kind);
        kind->format = format;
        kind->began = now;
    }
    return kind;
}

/* Reports the repeats of windows that are over by `now`. Returns when the next such report is due, or 0. */
static int64_t report_repeats(int64_t now)
{
    WITH_MUTEX(&lock);
    int64_t next = 0;
    for (struct kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        int64_t due = kind->began + REPEAT_WINDOW;
        if (kind->count > LIMIT_LOG_REPEATS && due <= now)
            end_window(kind);
        else if (kind->count > LIMIT_LOG_REPEATS)
            next = next ? MIN(next, due) : due;
    }
    report_drops();
    return next;
}

static int64_t tend(void)
{
    return report_repeats(time_now(CLOCK_MONOTONIC));
}

static void take_message(enum log_level level, const char *format, const char text[LIMIT_LOG_MESSAGE_BYTES])
{
    WITH_MUTEX(&lock);
    struct kind *kind = kind_of(format, time_now(CLOCK_MONOTONIC));
    if (++kind->count <= LIMIT_LOG_REPEATS) {
        dropped += !add_message(level, text, 0);
        return;
    }
    kind->level = level;
    memcpy(kind->last, text, strlen(text) + 1);
    if (kind->count == LIMIT_LOG_REPEATS + 1)
        log_queue_wake();
}

/* ---- The interface ---- */

void log_open(void)
{
    store_relaxed(&is_open, log_queue_open(tend));
}

void log_configure(enum log_level level, enum log_format format)
{
    WITH_MUTEX(&lock);
    store_relaxed(&threshold, level);
    line_format = format;
}

void log_flush(void)
{
    if (!load_relaxed(&is_open))
        return;
    report_repeats(INT64_MAX);
    log_queue_flush();
}

__attribute__((format(printf, 2, 0))) static void write_list(enum log_level level, const char *format,
                                                             va_list arguments)
{
    if (level > load_relaxed(&threshold))
        return;
    int saved_errno = errno;
    char text[LIMIT_LOG_MESSAGE_BYTES], line[3 * LIMIT_LOG_MESSAGE_BYTES];
    vsnprintf(text, sizeof text, format, arguments);
    if (load_relaxed(&is_open)) {
        take_message(level, format, text);
    } else {
        *utf8_copy_line(line, text, strlen(text)) = '\0';
        fprintf(stderr, "ringside: %s\n", line);
    }
    if (level == LOG_LEVEL_CRITICAL)
        log_flush();
    errno = saved_errno;
}

void log_write(enum log_level level, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_list(level, format, arguments);
    va_end(arguments);
}

void log_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_list(LOG_LEVEL_WARNING, format, arguments);
    va_end(arguments);
}

void log_audit(const char *members)
{
    WITH_MUTEX(&lock);
    bool is_json = line_format == LOG_FORMAT_JSON;
    if (load_relaxed(&is_open))
        dropped_audits += !add_line("audit", is_json ? "" : "{", members, is_json ? "" : "}", LIMIT_LOG_QUEUE_BYTES);
}
