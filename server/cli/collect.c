/* `ringside collect`. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/units.h"
#include "server/base/parse.h"
#include "server/cli/commands.h"
#include "server/cli/hangup.h"
#include "server/cli/run_program.h"
#include "server/collections/collector.h"
#include "server/json/writer.h"

#define DEFAULT_BUFFER_BYTES (256 * MIB)
#define PRINTED_FAILURES 20
#define EXIT_BY_SIGNAL 128

static struct {
    const char *output;
    const char *buffer;
    const char *max_contexts;
    const char *max_bytes;
    bool as_json;
    bool waits_for_all;
} settings = {.output = "collection.rsc"};

const struct command_line collect_command_line = {
    .operands = "[--] PROGRAM [ARGUMENT]...",
    .max_operands = -1,
    .description = "Runs a command, and records every compilation that it and its child processes report. It needs no\n"
                   "server. The exit status is the command's.",
    .options =
        (const struct option_spec[]){
            {"output", "FILE", "The collection; default collection.rsc", .text = &settings.output, .letter = 'o'},
            {"buffer", "SIZE", "Room for what waits to be compressed; default 256M", .text = &settings.buffer},
            {"max-contexts", "N", "Record no more than this", .text = &settings.max_contexts},
            {"max-bytes", "SIZE", "Stop recording at about this size", .text = &settings.max_bytes},
            {"wait-for-all", NULL, "Also wait for processes that outlive the command", .flag = &settings.waits_for_all},
            {"json", NULL, "Also print the summary as a last line of JSON", .flag = &settings.as_json},
            {0},
        },
};

typedef ARRAY_OF(pid_t) pid_list;

struct command_run {
    pid_t pid; /* 0 once it has ended */
    int status;
    bool is_over;
    sigset_t signals; /* blocked, and waited for */
    /* Children that do not descend from the command: with `2> >(tee log)` the shell leaves one that waits for us. */
    pid_list inherited;
};

static bool parse_limits(struct collector_limits *limits, struct error *error)
{
    *limits = (struct collector_limits){.buffer_bytes = DEFAULT_BUFFER_BYTES};
    if (settings.buffer && !(parse_size(settings.buffer, &limits->buffer_bytes) &&
                             limits->buffer_bytes >= SPOOL_MIN_BYTES && limits->buffer_bytes <= SPOOL_MAX_BYTES))
        return fail(error, ERROR_INVALID, "--buffer: \"%s\" is not a size from 256K to 1G", settings.buffer);
    if (settings.max_bytes && !(parse_size(settings.max_bytes, &limits->max_bytes) && limits->max_bytes > 0))
        return fail(error, ERROR_INVALID, "--max-bytes: \"%s\" is not a size, such as 100M", settings.max_bytes);
    return !settings.max_contexts || parse_count("--max-contexts", settings.max_contexts, 1, LIMIT_COLLECTION_CONTEXTS,
                                                 &limits->max_contexts, error);
}

/* Empty if the kernel does not say. */
static pid_list list_children(void)
{
    pid_list children = {0};
    FILE *file = fopen("/proc/thread-self/children", "re");
    if (!file)
        return children;
    uint64_t pid;
    for (char word[16]; fscanf(file, "%15s", word) == 1 && parse_unsigned(word, &pid);)
        ARRAY_APPEND(&children, (pid_t)pid);
    fclose(file);
    return children;
}

/* Returns 0 or an errno. */
static int start(struct command_run *run, char **command, int spool_fd)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", getpid(), spool_fd);
    setenv(SPOOL_VARIABLE, path, 1);
    if (settings.waits_for_all)
        prctl(PR_SET_CHILD_SUBREAPER, 1);

    /* The last two are blocked so that a write which fails says so. */
    const int numbers[] = {SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGPIPE, SIGXFSZ};
    sigset_t before;
    sigemptyset(&run->signals);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(&run->signals, numbers[i]);
    if (hangup_is_ignored())
        sigdelset(&run->signals, SIGHUP);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &run->signals, &before);
    run->inherited = list_children();

    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawnattr_setsigmask(&attributes, &before);
    int error = posix_spawnp(&run->pid, command[0], NULL, &attributes, command, environ);
    posix_spawnattr_destroy(&attributes);
    return error;
}

static void note_end(struct command_run *run, pid_t pid, int status)
{
    if (pid == run->pid) {
        run->pid = 0;
        run->status = status;
    }
    for (size_t i = 0; i < run->inherited.count; i++)
        if (run->inherited.items[i] == pid)
            run->inherited.items[i] = run->inherited.items[--run->inherited.count];
}

static bool has_only_inherited_children(const struct command_run *run)
{
    pid_list children = list_children();
    free(children.items);
    return children.count > 0 && children.count == run->inherited.count;
}

static void reap(struct command_run *run)
{
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0)
        note_end(run, pid, status);
    run->is_over = !run->pid && (!settings.waits_for_all || pid < 0 || has_only_inherited_children(run));
}

/* A terminal sends its keys to the command too, but its hang-up only to the session's leader. */
static bool has_reached_command(const siginfo_t *info)
{
    return info->si_code == SI_KERNEL && !(info->si_signo == SIGHUP && getsid(0) == getpid());
}

static void sleep_for(struct command_run *run, int64_t duration)
{
    struct timespec timeout = timespec_of(duration);
    siginfo_t info;
    int number = sigtimedwait(&run->signals, &info, &timeout);
    if (number == SIGCHLD)
        reap(run);
    if (number < 0 || number == SIGCHLD || number == SIGPIPE || number == SIGXFSZ)
        return;
    if (!run->pid)
        run->is_over = true;
    else if (!has_reached_command(&info))
        kill(run->pid, number);
}

static void print_summary(const struct collection_summary *summary)
{
    for (size_t i = 0; i < MIN(summary->failure_count, PRINTED_FAILURES); i++) {
        const struct noted_failure *failure = &summary->failures[i];
        log_line("%s: context %" PRIu64 ", %s: %s", outcome_names[failure->outcome], failure->context, failure->name,
                 failure->reason);
    }
    if (summary->contexts - summary->outcomes[OUTCOME_COMPILED] > PRINTED_FAILURES)
        log_line("`ringside collection list --outcome failed,crashed,unfinished` gives the rest");

    AUTO_BUFFER counts = {0};
    for (size_t i = 0; i < OUTCOME_COUNT; i++)
        if (summary->outcomes[i] > 0)
            buffer_printf(&counts, "%" PRIu64 " %s, ", summary->outcomes[i], outcome_names[i]);
    log_line("%s has %" PRIu64 " context%s from %u process%s: %s%" PRIu64 " side files, %" PRIu64 " bytes",
             settings.output, summary->contexts, summary->contexts == 1 ? "" : "s", summary->processes,
             summary->processes == 1 ? "" : "es", buffer_text(&counts), summary->side_files, summary->bytes);
    if (summary->is_full)
        log_line("recording stopped at its limit");
    if (summary->dropped > 0)
        log_line("%" PRIu64 " more were dropped; a larger --buffer may help", summary->dropped);
    if (summary->refusal)
        log_line("a process could not record: %s", strerror(summary->refusal));
    else if (summary->processes == 0)
        log_line("no process recorded: a compiler must call ringside_compilation_begin, keep " SPOOL_VARIABLE
                 " in its environment, and run as this user with this /proc");
}

static void print_summary_as_json(const struct collection_summary *summary)
{
    AUTO_BUFFER json = {0};
    json_begin_object(&json, NULL);
    json_string(&json, "output", settings.output);
    collection_summary_write(&json, summary);
    print_json(&json);
}

static int collect(struct collector *collector, int file, char **command)
{
    struct command_run run = {0};
    struct collection_summary summary;
    int cause = start(&run, command, collector_spool_fd(collector));
    if (cause) {
        free(run.inherited.items);
        collector_finish(collector, &summary);
        return run_program_explain(command[0], cause);
    }
    while (!run.is_over && !collector_is_full(collector))
        sleep_for(&run, collector_pass(collector));
    cause = collector_finish(collector, &summary);
    if (close(file) < 0 && !cause)
        cause = errno;
    while (!run.is_over)
        sleep_for(&run, SECOND);
    free(run.inherited.items);

    if (WIFSIGNALED(run.status))
        log_line("%s ended with signal %d (%s)", command[0], WTERMSIG(run.status), strsignal(WTERMSIG(run.status)));
    if (cause)
        log_line("cannot write %s: %s; the contexts before that can be read", settings.output, strerror(cause));
    else
        print_summary(&summary);
    if (settings.as_json)
        print_summary_as_json(&summary);
    if (cause)
        return EXIT_FAILURE;
    return WIFSIGNALED(run.status) ? EXIT_BY_SIGNAL + WTERMSIG(run.status) : WEXITSTATUS(run.status);
}

int command_collect(int argc, char **argv)
{
    int first = options_parse(argc, argv, &collect_command_line);
    struct collector_limits limits;
    struct error error;
    if (first == argc)
        return usage_error("name a command to run");
    if (!parse_limits(&limits, &error))
        return usage_error("%s", error.detail);

    /* First, so that a slip of the finger does not cost the last collection. */
    int found = run_program_find(&(struct run_program){0}, argv[first]);
    if (found < 0)
        return run_program_explain(argv[first], -found);

    /* Under its own name from the start, so that what was written is found there if this process is killed. */
    int file = open(settings.output, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (file < 0)
        error_set(&error, ERROR_SYSTEM, "cannot write %s: %s", settings.output, strerror(errno));
    struct collector *collector = file < 0 ? NULL : collector_create(file, &limits, &error);
    if (collector)
        return collect(collector, file, argv + first);
    log_line("%s", error.detail);
    return EXIT_FAILURE;
}
