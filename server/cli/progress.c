#include "server/cli/progress.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "server/base/buffer.h"

#define FIRST_DRAWING (500 * MILLISECOND)
#define DRAWING_INTERVAL (100 * MILLISECOND)
#define WIPE_TO_END "\x1b[K"

static struct {
    const char *label;
    const char *unit;
    uint64_t total;
    char note[128];
    bool on_terminal;
    bool drawn;
    int64_t began;
    int64_t next_drawing;
} progress;

void progress_start(const char *label, uint64_t total, const char *unit)
{
    const char *terminal = getenv("TERM");
    progress_clear();
    progress.label = label;
    progress.unit = unit;
    progress.total = total;
    progress.note[0] = '\0';
    progress.on_terminal = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
    progress.began = time_now(CLOCK_MONOTONIC);
    progress.next_drawing = progress.began + FIRST_DRAWING;
}

static void append_amount(struct buffer *line, uint64_t amount, bool with_unit)
{
    if (strcmp(progress.unit, PROGRESS_BYTES) == 0)
        buffer_printf(line, "%.1f MiB", (double)amount / MIB);
    else if (strcmp(progress.unit, PROGRESS_TIME) == 0)
        buffer_printf(line, "%.1f s", (double)amount / SECOND);
    else
        buffer_printf(line, "%" PRIu64 "%s%s", amount, with_unit ? " " : "", with_unit ? progress.unit : "");
}

void progress_update(uint64_t done)
{
    int64_t now = progress.on_terminal ? time_now(CLOCK_MONOTONIC) : 0;
    if (!progress.on_terminal || now < progress.next_drawing)
        return;
    progress.next_drawing = now + DRAWING_INTERVAL;
    AUTO_BUFFER line = {0};
    buffer_printf(&line, "%s: ", progress.label);
    append_amount(&line, done, progress.total == 0);
    if (progress.total > 0) {
        double share = MIN((double)done / (double)progress.total, 1);
        buffer_append_text(&line, " of ");
        append_amount(&line, progress.total, true);
        buffer_printf(&line, " (%d%%)", (int)(100 * share));
        if (share > 0 && strcmp(progress.unit, PROGRESS_TIME) != 0)
            buffer_printf(&line, ", %.0f s left", (double)(now - progress.began) / SECOND * (1 - share) / share);
    }
    if (progress.note[0])
        buffer_printf(&line, ", %s", progress.note);
    /* A line that wraps could not be drawn over. */
    struct winsize window;
    int width = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0 ? window.ws_col : 80;
    fprintf(stderr, "\r%.*s" WIPE_TO_END, width - 1, buffer_text(&line));
    progress.drawn = true;
}

void progress_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(progress.note, sizeof progress.note, format, arguments);
    va_end(arguments);
}

void progress_clear(void)
{
    if (progress.drawn)
        fputs("\r" WIPE_TO_END, stderr);
    progress.drawn = false;
}
