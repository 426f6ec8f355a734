#include "world.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names. */
#define WRAP(name) typeof(name) __real_##name, __wrap_##name

WRAP(open);
WRAP(unlink);
WRAP(getcwd);
WRAP(localtime);
WRAP(exit);

/*
 * Debian builds libtcc.a for programs, so its code expects these three variables of libc to lie in its own module. In a
 * shared object they do not, and so it is given copies.
 */
extern FILE *__real_stdout, *__real_stderr;
extern char **__real_environ;
FILE *__wrap_stdout, *__wrap_stderr;
char **__wrap_environ;

__attribute__((constructor)) static void copy_variables(void)
{
    __wrap_stdout = __real_stdout;
    __wrap_stderr = __real_stderr;
    __wrap_environ = __real_environ;
}

static struct world *current;
static int current_output;
static jmp_buf *exit_jump;

void world_enter(struct world *world, int output_fd, jmp_buf *on_exit)
{
    current = world;
    current_output = output_fd;
    exit_jump = on_exit;
}

void world_leave(void)
{
    current = NULL;
}

/* libtcc reads the very bytes that were recorded, even if the file changes meanwhile. */
int __wrap_open(const char *path, int flags, ...)
{
    if (!current)
        return __real_open(path, flags, 0666);
    if ((flags & O_ACCMODE) != O_RDONLY)
        return dup(current_output);

    struct world *world = current;
    struct bytes contents;
    current = NULL;
    bool exists = world->read_file(world, path, &contents);
    current = world;
    if (!exists) {
        errno = ENOENT;
        return -1;
    }
    int fd = memfd_create("tcc-input", MFD_CLOEXEC);
    if (fd < 0 || pwrite(fd, contents.start, contents.size, 0) != (ssize_t)contents.size) {
        perror("cannot hold a file in memory");
        __real_exit(EXIT_FAILURE); /* a "not found" here would change what is compiled */
    }
    return fd;
}

int __wrap_unlink(const char *path)
{
    return current ? 0 : __real_unlink(path);
}

static bool ask(const char *query, char *text, size_t capacity)
{
    struct world *world = current;
    struct bytes answer;
    current = NULL;
    bool is_known = world->ask(world, query, &answer) && answer.size < capacity;
    current = world;
    snprintf(text, capacity, "%.*s", is_known ? (int)answer.size : 0, is_known ? answer.start : "");
    return is_known;
}

char *__wrap_getcwd(char *path, size_t capacity)
{
    return !current ? __real_getcwd(path, capacity) : ask(QUERY_WORKING_FOLDER, path, capacity) ? path : NULL;
}

/* For __DATE__ and __TIME__. */
struct tm *__wrap_localtime(const time_t *time)
{
    if (!current)
        return __real_localtime(time);
    static struct tm local;
    char text[64];
    local = (struct tm){0};
    if (ask(QUERY_LOCAL_TIME, text, sizeof text))
        strptime(text, "%Y %m %d %H %M %S", &local);
    return &local;
}

/* libtcc exits on an error that it meets outside a source file. */
void __wrap_exit(int status)
{
    if (current)
        longjmp(*exit_jump, 1);
    __real_exit(status);
}
/* NOLINTEND(bugprone-reserved-identifier) */
