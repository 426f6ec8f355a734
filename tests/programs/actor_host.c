/* Commands for what hosts do to an agent: start and stop it, fork, exec, close its descriptors, and worse. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "actor.h"

#define HIGHEST_FD 100

static long long start(char **words)
{
    (void)words;
    return ringside_start(NULL);
}

static long long stop(char **words)
{
    (void)words;
    return ringside_stop();
}

/* The time of day in nanoseconds, at least a few microseconds apart from what comes before and after. */
static long long now(char **words)
{
    (void)words;
    struct timespec time;
    usleep(100);
    clock_gettime(CLOCK_REALTIME, &time);
    usleep(100);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static long long wait_for(pid_t child)
{
    int status;
    return waitpid(child, &status, 0) == child && status == 0 ? child : -1;
}

/* fork COUNT: forks with a write open, which both sides commit. The child writes COUNT events as thread 9, and exits.
 */
static long long fork_child(char **words)
{
    uint64_t *open = ringside_reserve(RINGSIDE_EVENT_OF(test, numbered), 16);
    if (open)
        memcpy(open, (uint64_t[]){7, 7}, 16);
    pid_t child = fork();
    if (child == 0) {
        for (uint64_t i = 0; i < number(words[0]); i++)
            RINGSIDE_EMIT(test, numbered, 9, i);
        if (open)
            memset(open, 0xff, 16);
        ringside_commit(open);
        _exit(0);
    }
    long long result = wait_for(child);
    ringside_commit(open);
    return result;
}

static void walk_nothing(struct ringside_frame *frame, void *context)
{
    (void)frame, (void)context;
}

/* A child that runs no fork handlers. */
static long long fork_raw(char **words)
{
    (void)words;
    pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0) {
        for (uint64_t i = 0; i < 1000; i++)
            RINGSIDE_EMIT(test, numbered, 9, i);
        _exit(ringside_start(NULL) != -ECHILD || ringside_walker_add(walk_nothing, NULL) != -ECHILD ||
              ringside_walker_remove(walk_nothing, NULL) != -ECHILD);
    }
    return wait_for(child);
}

/* The new image's first line is the answer. */
static long long exec_again(char **words)
{
    (void)words;
    execl("/proc/self/exe", "actor", "start", (char *)NULL);
    return -errno;
}

/* fork-exec COUNT: a child starts this program anew, which writes COUNT events and exits. */
static long long fork_and_exec(char **words)
{
    char command[64];
    snprintf(command, sizeof command, "emit 9 %s", words[0]);
    pid_t child = fork();
    if (child == 0) {
        execl("/proc/self/exe", "actor", "start", command, "exit 0", (char *)NULL);
        _exit(1);
    }
    return wait_for(child);
}

static int watched_end = -1;

/* Replaces every descriptor of the agent's with a socket of the host's own, on which nothing should ever arrive. */
static long long take_descriptors(char **words)
{
    (void)words;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) < 0)
        return -errno;
    watched_end = fcntl(ends[1], F_DUPFD, HIGHEST_FD + 100);
    for (int fd = ends[1] + 1; fd < HIGHEST_FD; fd++)
        dup2(ends[0], fd);
    return 0;
}

/* 0 if those descriptors are still open, and nothing was written to them. */
static long long check_descriptors(char **words)
{
    (void)words;
    for (int fd = 10; fd < HIGHEST_FD; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            return fd;
    return recv(watched_end, &(char){0}, 1, MSG_DONTWAIT) < 0 && errno == EAGAIN ? 0 : -1;
}

/* As a daemon does. Returns whether its new files are still open and unread a moment later. */
static bool close_all_and_open(void)
{
    int files[4];
    for (int fd = HIGHEST_FD; fd > STDERR_FILENO; fd--)
        close(fd);
    for (size_t i = 0; i < sizeof files / sizeof *files; i++)
        files[i] = open("/proc/self/stat", O_RDONLY);
    usleep(2000);
    bool are_intact = true;
    for (size_t i = 0; i < sizeof files / sizeof *files; i++)
        are_intact &= fcntl(files[i], F_GETFD) == 0 && lseek(files[i], 0, SEEK_CUR) == 0;
    return are_intact;
}

/* fork-daemons COUNT: children do that, each a little later in its agent's start. Returns how many lost a file. */
static long long fork_daemons(char **words)
{
    long long harmed = 0;
    for (uint64_t i = 0; i < number(words[0]); i++) {
        pid_t child = fork();
        if (child == 0) {
            usleep((useconds_t)(8 * i));
            _exit(!close_all_and_open());
        }
        harmed += wait_for(child) < 0;
    }
    return harmed;
}

/* Leaves the host no free number. Returns how many it took. */
static long long use_up_descriptors(char **words)
{
    (void)words;
    long long count = 0;
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){HIGHEST_FD, HIGHEST_FD}) < 0)
        return -errno;
    while (dup(STDIN_FILENO) >= 0)
        count++;
    return count;
}

/* relock PATH: opens, locks and closes the file until it is gone. Returns how often it was still locked. */
static long long relock(char **words)
{
    long long refusals = 0;
    for (int fd; (fd = open(words[0], O_RDONLY)) >= 0; close(fd))
        refusals += flock(fd, LOCK_EX | LOCK_NB) < 0;
    return refusals;
}

static long long limit_file_size(char **words)
{
    return setrlimit(RLIMIT_FSIZE, &(struct rlimit){number(words[0]), number(words[0])});
}

/* scribble SEED: fills the agent's shared memory with noise. */
static long long scribble(char **words)
{
    unsigned seed = (unsigned)number(words[0]);
    char line[512];
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps)) {
        char *rest;
        unsigned *at = (unsigned *)strtoull(line, &rest, 16), *end = (unsigned *)strtoull(rest + 1, NULL, 16);
        for (; strstr(line, "memfd:ringside") && at < end; at++)
            *at = (unsigned)rand_r(&seed);
    }
    return fclose(maps);
}

static long long exit_now(char **words)
{
    (void)words;
    _exit(0);
}

static void *write_later(void *unused)
{
    (void)unused;
    usleep(50000);
    RINGSIDE_EMIT(test, plain);
    return NULL;
}

/* The process should end when the thread that is left does. */
static long long exit_main_thread(char **words)
{
    (void)words;
    pthread_t thread;
    pthread_create(&thread, NULL, write_later, NULL);
    pthread_detach(thread);
    pthread_exit(NULL);
}

const struct command host_commands[] = {
    {"start", start},
    {"stop", stop},
    {"now", now},
    {"fork", fork_child},
    {"fork-raw", fork_raw},
    {"fork-exec", fork_and_exec},
    {"exec", exec_again},
    {"take-descriptors", take_descriptors},
    {"check-descriptors", check_descriptors},
    {"fork-daemons", fork_daemons},
    {"use-up-descriptors", use_up_descriptors},
    {"relock", relock},
    {"limit-file-size", limit_file_size},
    {"scribble", scribble},
    {"exit", exit_now},
    {"exit-main-thread", exit_main_thread},
    {NULL, NULL},
};
