#include "server/cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/base/files.h"
#include "server/base/ids.h"
#include "server/base/parse.h"
#include "server/cli/progress.h"

static char *volatile unfinished_file;

static bool is_standard_output(const char *path)
{
    return !path || strcmp(path, "-") == 0;
}

bool output_choose_color(const char *choice, const char *path, bool *color, struct error *error)
{
    enum {
        AUTO,
        ALWAYS,
        NEVER
    };
    static const char *const choices[] = {"auto", "always", "never"};
    int index = AUTO;
    if (choice && !parse_choice("--color", choice, choices, COUNT_OF(choices), &index, error))
        return false;
    const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
    *color = index == ALWAYS || (index == AUTO && is_standard_output(path) && isatty(STDOUT_FILENO) &&
                                 !(refusal && refusal[0]) && !(terminal && strcmp(terminal, "dumb") == 0));
    return true;
}

void output_remove_and_end(int number)
{
    if (unfinished_file)
        unlink(unfinished_file);
    signal(number, SIG_DFL);
    raise(number);
}

/* A signal that the command handles or ignores is left as it is. */
static void remove_on_signals(char *path)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    unfinished_file = path;
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction action;
        if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler == SIG_DFL)
            signal(numbers[i], output_remove_and_end);
    }
}

static bool fail_to_write(const struct output *output, struct error *error)
{
    return fail(error, ERROR_SYSTEM, "cannot write %.300s: %s", output->name, strerror(errno));
}

/* Whoever holds the descriptor would never see a file that took the name. */
static bool names_descriptor(const char *path, const struct stat *file)
{
    struct stat held;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (fstat(fd, &held) == 0 && files_are_same(file, &held))
            return true;
    return strncmp(path, "/dev/fd/", strlen("/dev/fd/")) == 0 || strncmp(path, "/proc/", strlen("/proc/")) == 0;
}

/* The name that the finished file takes, to be freed: that of a link's target. NULL if it is written in place. */
static char *find_destination(const char *path, mode_t *mode)
{
    struct stat entry, file;
    if (lstat(path, &entry) != 0)
        return copy_string(path);
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode))
        return NULL;
    *mode = file.st_mode & 0777;
    if (!S_ISLNK(entry.st_mode))
        return copy_string(path);
    /* Unlike stat, realpath also follows a link that the kernel distrusts, as another user's in /tmp. */
    AUTO_FREE char *target = names_descriptor(path, &file) ? NULL : realpath(path, NULL);
    return target && lstat(target, &entry) == 0 && files_are_same(&entry, &file) ? copy_string(target) : NULL;
}

bool output_open(struct output *output, const char *path, bool binary, struct error *error)
{
    *output = (struct output){.fd = STDOUT_FILENO, .name = is_standard_output(path) ? "the output" : path};
    mode_t mode = 0666;
    output->path = is_standard_output(path) ? NULL : find_destination(path, &mode);
    if (output->path) {
        /* Not the pid: in a container it is the same each time, and a killed run leaves its file behind. */
        char unique[9];
        random_text(unique, sizeof unique - 1);
        output->temporary = format_string("%s.%s.part", output->path, unique);
        output->fd = open(output->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    } else if (!is_standard_output(path)) {
        output->fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode);
    }
    struct stat status;
    output->on_terminal = output->fd >= 0 && isatty(output->fd);
    output->is_file = output->fd >= 0 && fstat(output->fd, &status) == 0 && S_ISREG(status.st_mode);
    if (output->fd < 0)
        fail_to_write(output, error);
    else if (binary && output->on_terminal)
        error_set(error, ERROR_INVALID, "this format is not for a terminal; give --output FILE, or a pipe");
    else if (output->temporary)
        remove_on_signals(output->temporary);
    return (output->fd >= 0 && !(binary && output->on_terminal)) || output_close(output, false, error);
}

bool output_write(struct output *output, const void *bytes, size_t size, struct error *error)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(output->fd, (const char *)bytes + done, size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){output->fd, POLLOUT, 0}, 1, -1);
        else if (errno != EINTR)
            return fail_to_write(output, error);
    }
    output->bytes += size;
    return true;
}

bool output_close(struct output *output, bool whole, struct error *error)
{
    progress_clear();
    if (output->fd >= 0 && output->fd != STDOUT_FILENO && close(output->fd) != 0 && whole)
        whole = fail_to_write(output, error);
    if (output->temporary && whole && rename(output->temporary, output->path) != 0)
        whole = fail_to_write(output, error);
    if (output->temporary && output->fd >= 0 && !whole)
        unlink(output->temporary);
    unfinished_file = NULL;
    free(output->temporary);
    free(output->path);
    output->temporary = output->path = NULL;
    return whole;
}

bool export_to_file(struct exporter *exporter, const char *path, struct error *error)
{
    struct output output;
    if (!output_open(&output, path, exporter->format->binary, error))
        return false;
    progress_start("Writing", exporter_total(exporter), "records");
    AUTO_BUFFER part = {0};
    enum export_progress progress = EXPORT_MORE;
    while (progress == EXPORT_MORE) {
        part.length = 0;
        progress = exporter_step(exporter, &part, error);
        if (progress != EXPORT_FAILED && !output_write(&output, part.bytes, part.length, error))
            progress = EXPORT_FAILED;
        if (output.is_file)
            progress_update(exporter_done(exporter));
    }
    return output_close(&output, progress == EXPORT_DONE, error);
}
