#include "server/replay/pool.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/atomics.h"
#include "server/base/limits.h"
#include "server/replay/report.h"
#include "server/replay/worker.h"

#define WATCH_INTERVAL (50 * MILLISECOND)

/* The most that counts between two looks. After a longer gap the pool was stopped, as by Ctrl-Z, with its workers. */
#define LONGEST_GAP (4 * WATCH_INTERVAL)

_Static_assert(sizeof(struct finding_message) <= PIPE_BUF, "workers share one pipe");

struct watched {
    pid_t pid; /* 0: none runs */
    uint64_t running, plays;
    int64_t seen_at;
    int64_t waited; /* since those two were first seen so */
};

struct pool {
    const struct replay_job *job;
    struct replay_report *report;
    struct error *error;
    size_t size;
    struct worker_board *board;
    struct watched *watched;
    int findings[2];
    sigset_t signals_before;
};

static void keep_finding(void *context, const struct finding_message *message)
{
    replay_report_add(context, message->finding, message->name, message->detail);
}

static void send_finding(void *context, const struct finding_message *message)
{
    while (write(*(const int *)context, message, sizeof *message) < 0)
        if (errno != EINTR)
            _exit(EXIT_FAILURE);
}

static void receive_findings(struct pool *pool)
{
    struct finding_message messages[64];
    ssize_t size;
    do {
        size = read(pool->findings[0], messages, sizeof messages);
        for (ssize_t i = 0; i < size / (ssize_t)sizeof *messages; i++)
            keep_finding(pool->report, &messages[i]);
    } while (size == sizeof messages);
}

static bool start_worker(struct pool *pool, size_t index)
{
    struct worker_slot *slot = &pool->board->slots[index];
    slot->running = WORKER_LOADING;
    fflush(NULL);
    pid_t parent = getpid(), pid = fork();
    if (pid != 0) {
        pool->watched[index] = (struct watched){.pid = MAX(pid, 0)};
        return pid > 0 || fail(pool->error, ERROR_SYSTEM, "cannot start a worker: %s", strerror(errno));
    }
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
        _exit(EXIT_FAILURE);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_SETMASK, &pool->signals_before, NULL);
    /* A compiler that crashes on every context would fill the disk, and one that prints would spoil the report. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    dup2(STDERR_FILENO, STDOUT_FILENO);
    worker_run(pool->job, pool->board, slot, send_finding, &pool->findings[1]);
    fflush(stdout);
    _exit(EXIT_SUCCESS);
}

/* Blames the context that the worker had in hand, and starts another. */
static bool replace_worker(struct pool *pool, size_t index, uint64_t running, const char *fate)
{
    struct worker_slot *slot = &pool->board->slots[index];
    bool is_base = slot->side == SIDE_BASE;
    if (running == WORKER_LOADING)
        return fail(pool->error, ERROR_SYSTEM, "the plug-in %s %s while it was loaded",
                    pool->job->compilers[is_base ? SIDE_BASE : SIDE_NEW].plugin, fate);
    if (running != slot->claimed.first)
        return fail(pool->error, ERROR_SYSTEM, "a worker %s between two contexts", fate);

    struct lost_run lost;
    const struct context *context = collection_read(pool->job->reader, running, &lost);
    slot->missing[sizeof slot->missing - 1] = '\0';
    struct finding finding = {running, 1, .verdict = slot->missing[0] ? VERDICT_MISSING : VERDICT_FAILED};
    AUTO_FREE char *detail = format_string("%s%s%sthe compiler %s", is_base ? "the base: " : "", slot->missing,
                                           slot->missing[0] ? ", and then " : "", fate);
    replay_report_add(pool->report, finding, context ? context->name : "", detail);
    slot->tally.verdicts[finding.verdict]++;
    slot->claimed.first++;
    return start_worker(pool, index);
}

static bool bury(struct pool *pool, size_t index, int status)
{
    struct worker_slot *slot = &pool->board->slots[index];
    pool->watched[index].pid = 0;
    if (slot->is_done && slot->error.detail[0])
        *pool->error = slot->error;
    if (slot->is_done)
        return !slot->error.detail[0];
    AUTO_FREE char *fate = WIFSIGNALED(status) ? format_string("crashed with signal %d (%s)", WTERMSIG(status),
                                                               strsignal(WTERMSIG(status)))
                                               : format_string("exited with status %d", WEXITSTATUS(status));
    return replace_worker(pool, index, slot->running, fate);
}

static void end_worker(struct watched *watched)
{
    if (watched->pid > 0) {
        kill(watched->pid, SIGKILL);
        waitpid(watched->pid, NULL, 0);
    }
    watched->pid = 0;
}

static bool watch(struct pool *pool, size_t index)
{
    struct watched *watched = &pool->watched[index];
    struct worker_slot *slot = &pool->board->slots[index];
    int status;
    if (waitpid(watched->pid, &status, WNOHANG) == watched->pid)
        return bury(pool, index, status);

    struct watched now = {watched->pid, load_relaxed(&slot->running), load_relaxed(&slot->plays),
                          time_now(CLOCK_MONOTONIC), 0};
    if (now.running != 0 && now.running == watched->running && now.plays == watched->plays)
        now.waited = watched->waited + MIN(now.seen_at - watched->seen_at, LONGEST_GAP);
    *watched = now;
    /* A large compiler may take longer to load than the user allows one compilation. */
    int64_t timeout = MAX(pool->job->timeout, now.running == WORKER_LOADING ? LIMIT_REPLAY_TIMEOUT : 0);
    if (now.waited <= timeout || !compare_exchange(&slot->running, &now.running, WORKER_CONDEMNED))
        return true;
    end_worker(watched);
    AUTO_FREE char *fate = format_string("hung for over %g s", (double)timeout / SECOND);
    return replace_worker(pool, index, now.running, fate);
}

/* While workers run this is only near the truth, which is enough for progress. */
static void add_up(struct pool *pool)
{
    uint64_t sums[sizeof(struct tally) / sizeof(uint64_t)] = {0}, terms[COUNT_OF(sums)];
    for (size_t worker = 0; worker < pool->size; worker++) {
        memcpy(terms, &pool->board->slots[worker].tally, sizeof terms);
        for (size_t i = 0; i < COUNT_OF(sums); i++)
            sums[i] += terms[i];
    }
    memcpy(&pool->report->tally, sums, sizeof sums);
}

static bool supervise(struct pool *pool, replay_progress *progress)
{
    for (size_t i = 0; i < pool->size; i++)
        if (!start_worker(pool, i))
            return false;
    for (bool any_runs = true; any_runs;) {
        struct timespec interval = timespec_of(WATCH_INTERVAL);
        ppoll(&(struct pollfd){.fd = pool->findings[0], .events = POLLIN}, 1, &interval, &pool->signals_before);
        any_runs = false;
        for (size_t i = 0; i < pool->size; i++) {
            if (pool->watched[i].pid && !watch(pool, i))
                return false;
            any_runs |= pool->watched[i].pid != 0;
        }
        receive_findings(pool);
        add_up(pool);
        if (progress)
            progress(&pool->report->tally);
    }
    return true;
}

static void interrupt_wait(int number)
{
    (void)number;
}

static bool run_in_workers(struct pool *pool, replay_progress *progress)
{
    if (pipe2(pool->findings, O_CLOEXEC) < 0)
        return fail(pool->error, ERROR_SYSTEM, "cannot make a pipe: %s", strerror(errno));
    fcntl(pool->findings[0], F_SETFL, O_NONBLOCK);
    sigset_t child_signal;
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_signal, &pool->signals_before);
    signal(SIGCHLD, interrupt_wait);

    pool->watched = allocate_zeroed(pool->size * sizeof *pool->watched);
    bool finished = supervise(pool, progress);
    for (size_t i = 0; i < pool->size; i++)
        end_worker(&pool->watched[i]);
    free(pool->watched);

    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_SETMASK, &pool->signals_before, NULL);
    close(pool->findings[0]);
    close(pool->findings[1]);
    return finished;
}

static bool run_here(struct pool *pool)
{
    struct worker_slot *slot = pool->board->slots;
    worker_run(pool->job, pool->board, slot, keep_finding, pool->report);
    add_up(pool);
    *pool->error = slot->error;
    return !slot->error.detail[0];
}

bool replay_run(const struct replay_job *job, replay_progress *progress, struct replay_report *report,
                struct error *error)
{
    *report = (struct replay_report){0};
    int64_t began = time_now(CLOCK_MONOTONIC);
    struct pool pool = {job, report, error, .size = MAX(MIN(job->workers, numbers_count(&job->contexts)), 1)};
    size_t board_size = sizeof *pool.board + pool.size * sizeof *pool.board->slots;
    pool.board = mmap(NULL, board_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (pool.board == MAP_FAILED)
        out_of_memory();
    for (size_t i = 0; i < pool.size; i++)
        pool.board->slots[i].claimed.first = 1;

    bool finished = job->workers > 0 ? run_in_workers(&pool, progress) : run_here(&pool);
    munmap(pool.board, board_size);
    replay_report_order(report);
    report->elapsed = time_now(CLOCK_MONOTONIC) - began;
    return finished;
}
