#include "server/base/log_queue.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "server/base/limits.h"
#include "server/base/mutex.h"

/* A file on a disk that hangs always seems to be writable. */
#define MAX_FLUSH_SECONDS 20

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_work, is_idle;
static char ring[LIMIT_LOG_QUEUE_BYTES];
static uint64_t added, written; /* bytes, ever */
static bool is_woken, is_waiting;
static int64_t (*tender)(void);

static bool is_writable(int milliseconds)
{
    return poll(&(struct pollfd){STDERR_FILENO, POLLOUT, 0}, 1, milliseconds) > 0;
}

/* What cannot be written at all, as when the reader has gone, is given up. */
static void write_out(const char *bytes, size_t size)
{
    while (size > 0) {
        ssize_t count = write(STDERR_FILENO, bytes, size);
        if (count < 0 && errno == EAGAIN)
            is_writable(-1);
        else if (count < 0 && errno != EINTR)
            return;
        bytes += MAX(count, 0);
        size -= (size_t)MAX(count, 0);
    }
}

/* Whole lines of at most PIPE_BUF bytes, so that another writer to the same pipe cannot get between their bytes. */
static size_t take_piece(char piece[PIPE_BUF])
{
    WITH_MUTEX(&lock);
    size_t size = MIN(added - written, PIPE_BUF);
    for (size_t i = 0; i < size; i++)
        piece[i] = ring[(written + i) % sizeof ring];
    const char *last_end = memrchr(piece, '\n', size);
    return last_end ? (size_t)(last_end + 1 - piece) : size;
}

static void wait_for_work(int64_t deadline)
{
    WITH_MUTEX(&lock);
    struct timespec until = timespec_of(deadline);
    if (added == written && !is_woken) {
        is_waiting = true;
        pthread_cond_broadcast(&is_idle);
        deadline ? pthread_cond_timedwait(&has_work, &lock, &until) : pthread_cond_wait(&has_work, &lock);
    }
    is_woken = is_waiting = false;
}

static void *run(void *unused)
{
    for (;;) {
        char piece[PIPE_BUF];
        for (size_t size; (size = take_piece(piece)) > 0;) {
            write_out(piece, size);
            WITH_MUTEX(&lock);
            written += size;
        }
        wait_for_work(tender());
    }
    return unused;
}

bool log_queue_open(int64_t (*tend)(void))
{
    tender = tend;
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&has_work, &monotonic);
    pthread_cond_init(&is_idle, &monotonic);
    pthread_condattr_destroy(&monotonic);

    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    bool started = pthread_create(&thread, NULL, run, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started) {
        pthread_setname_np(thread, "log");
        pthread_detach(thread);
    }
    return started;
}

void log_queue_wake(void)
{
    WITH_MUTEX(&lock);
    is_woken = true;
    pthread_cond_signal(&has_work);
}

bool log_queue_add(const char *const *texts, size_t most)
{
    size_t size = 0;
    for (const char *const *text = texts; *text; text++)
        size += strlen(*text);
    WITH_MUTEX(&lock);
    if (added - written + size > most)
        return false;
    for (; *texts; texts++)
        for (const char *at = *texts; *at; at++)
            ring[added++ % sizeof ring] = *at;
    pthread_cond_signal(&has_work);
    return true;
}

void log_queue_flush(void)
{
    log_queue_wake();
    WITH_MUTEX(&lock);
    for (int seconds = 0; seconds < MAX_FLUSH_SECONDS && (!is_waiting || is_woken || added > written); seconds++) {
        uint64_t before = written;
        struct timespec until = timespec_of(time_now(CLOCK_MONOTONIC) + SECOND);
        if (pthread_cond_timedwait(&is_idle, &lock, &until) == ETIMEDOUT && written == before && !is_writable(0))
            return;
    }
}
