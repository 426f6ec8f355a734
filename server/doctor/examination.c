#include "server/doctor/examination.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

static char *format_arguments(const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        out_of_memory();
    return text;
}

void add_finding(struct examination *examination, const char *check, enum severity severity, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct finding finding = {check, severity, format_arguments(format, arguments), NULL};
    va_end(arguments);
    ARRAY_APPEND(&examination->findings, finding);
}

void add_remedy(struct examination *examination, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    examination->findings.items[examination->findings.count - 1].remedy = format_arguments(format, arguments);
    va_end(arguments);
}

void subject_close(struct subject *subject)
{
    if (subject->is_open)
        target_close(&subject->target);
    buffer_free(&subject->status);
    *subject = (struct subject){0};
}

void examination_close(struct examination *examination)
{
    subject_close(&examination->host);
    subject_close(&examination->server);
    for (size_t i = 0; i < examination->findings.count; i++) {
        free(examination->findings.items[i].detail);
        free(examination->findings.items[i].remedy);
    }
    free(examination->findings.items);
}

bool subject_open(struct subject *subject, pid_t pid, struct error *error)
{
    subject->is_open = target_open(&subject->target, pid, error);
    if (subject->is_open)
        target_read(&subject->target, "status", &subject->status);
    return subject->is_open;
}

long kernel_setting(const char *name, long otherwise)
{
    AUTO_FREE char *path = format_string("/proc/sys/kernel/%s", name);
    char line[32];
    FILE *file = fopen(path, "re");
    if (!file)
        return otherwise;
    long value = fgets(line, sizeof line, file) ? strtol(line, NULL, 10) : otherwise;
    fclose(file);
    return value;
}

bool subject_shares_namespace(const struct subject *subject, const char *kind)
{
    AUTO_FREE char *own_path = format_string("/proc/self/ns/%s", kind);
    struct stat own, its;
    return stat(own_path, &own) < 0 || fstatat(subject->target.folder, own_path + strlen("/proc/self/"), &its, 0) < 0 ||
           files_are_same(&own, &its);
}

bool subject_maps_all_users(const struct subject *subject)
{
    AUTO_BUFFER text = {0};
    const char *map = target_read(&subject->target, "uid_map", &text);
    return !map[0] || strstr(map, " 4294967295\n");
}

bool subject_has_capability(const struct subject *subject, unsigned capability)
{
    const char *line = strstr(subject->status.bytes, "\nCapEff:");
    return subject_maps_all_users(subject) && line &&
           (strtoull(line + strlen("\nCapEff:"), NULL, 16) >> capability & 1);
}

int subject_stat(const struct subject *subject, const char *path, struct stat *status)
{
    int fd = target_find(&subject->target, path, O_DIRECTORY);
    if (fd < 0 && errno == ENOTDIR)
        fd = target_find(&subject->target, path, 0);
    if (fd < 0)
        return errno;
    int code = fstat(fd, status) < 0 ? errno : 0;
    close(fd);
    if (!code && S_ISLNK(status->st_mode) && fstatat(subject->target.root, path + 1, status, 0) < 0)
        return errno;
    return code;
}
