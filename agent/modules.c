#include "agent/modules.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/connection.h"
#include "agent/host.h"
#include "agent/modules_loader.h"
#include "agent/writers.h"

/* The rest of the socket stays free for other messages, and few descriptors are in flight to a stopped server. */
#define MAX_UNREAD_BYTES (48 * KIB)

/* A server that is stopped for longer asks again when it needs to. */
#define MAX_STALL (2 * SECOND)

static enum {
    WANT_NOTHING,
    WANT_CHECK,
    WANT_REPORT
} wanted;
static uint32_t wanted_serial;
static bool is_ending;
static int64_t stalled_since;
static bool has_work;               /* read with no lock */
static struct loader_counts steady; /* as they were throughout the last whole report */

/* Static, since the last report may run on a small stack, or in a signal handler that called exit. */
static struct {
    bool running;
    pthread_t thread;
    struct owned_fd folder, maps;
    struct modules_end end;
    struct mapping_reader reader;
    struct mapping_message message;
} report;

static bool same_counts(struct loader_counts a, struct loader_counts b)
{
    return a.known && b.known && a.loads == b.loads && a.unloads == b.unloads;
}

static int open_in(int folder, const char *path, int flags)
{
    return (int)syscall(SYS_openat, folder, path, flags | O_CLOEXEC);
}

/* Closes `fd`, which may be -1. */
static bool send_with(const void *message, size_t size, int fd)
{
    struct descriptors descriptors = {{fd}, fd >= 0};
    int error = connection_send(message, size, &descriptors);
    descriptors_close(&descriptors);
    return error == 0 || (error == -ETOOMANYREFS && connection_send(message, size, NULL) == 0);
}

static void close_report(void)
{
    if (report.running) {
        owned_fd_close(&report.folder);
        owned_fd_close(&report.maps);
    }
    report.running = false;
}

static void end_report(enum modules_outcome outcome, struct loader_counts counts)
{
    report.end.outcome = outcome;
    report.end.report.after = counts;
    report.end.report.ended = time_now(CLOCK_REALTIME);
    bool sent = send_with(&report.end, sizeof report.end, -1);
    bool was_steady = sent && outcome != MODULES_FAILED && same_counts(report.end.report.before, counts);
    steady = was_steady ? counts : (struct loader_counts){0};
    close_report();
}

static void begin_report(struct loader_counts counts, int64_t time)
{
    bool unchanged = wanted == WANT_CHECK && same_counts(steady, counts);
    wanted = WANT_NOTHING;
    report.end = (struct modules_end){
        .message = {MESSAGE_MODULES_END, wanted_serial},
        .report = {.began = time, .before = counts, .last = is_ending},
    };
    if (unchanged) {
        end_report(MODULES_UNCHANGED, counts);
        return;
    }
    report.running = true;
    report.thread = pthread_self();
    report.folder = report.maps = NO_OWNED_FD;
    report.reader.next = report.reader.length = report.reader.in_long_line = 0;
    /* A main thread that has exited has no mappings. */
    const char *path = writers_main_thread_exited() ? "/proc/thread-self" : "/proc/self";
    char maps_path[32];
    stpcpy(stpcpy(maps_path, path), "/maps"); /* whole, or qemu-user gives its own */
    if (owned_fd_adopt(&report.folder, open_in(AT_FDCWD, path, O_PATH)) != 0 ||
        owned_fd_adopt(&report.maps, open_in(AT_FDCWD, maps_path, O_RDONLY)) != 0 ||
        !send_with(&(struct message){.type = MESSAGE_MODULES_BEGIN}, sizeof(struct message),
                   open_in(AT_FDCWD, "/", O_PATH)))
        end_report(MODULES_FAILED, counts);
}

/* Closing any other kind of descriptor drops the host's record locks on the file, so O_PATH goes where it will do. */
static int open_for_server(const struct mapping *mapping)
{
    int fd = mapping_find_file(owned_fd_get(&report.folder), mapping);
    struct stat status;
    int readable = fd >= 0 && fstat(fd, &status) == 0 && !(status.st_mode & S_IROTH) ? reopen_for_reading(fd) : -1;
    if (readable < 0)
        return fd;
    syscall(SYS_close, fd);
    return readable;
}

static void continue_report(struct loader_counts counts)
{
    struct mapping *mapping = &report.message.mapping;
    int result = mapping_read(&report.reader, owned_fd_get(&report.maps), mapping);
    if (result <= 0) {
        end_report(result == 0 ? MODULES_LISTED : MODULES_FAILED, counts);
        return;
    }
    report.message.message.type = MESSAGE_MAPPING;
    mapping->flags |= loader_keeps_for_good(mapping->start, mapping->end) ? MAPPING_PERMANENT : 0;
    size_t size = offsetof(struct mapping_message, mapping.path) + strlen(mapping->path) + 1;
    if (!send_with(&report.message, size, open_for_server(mapping)))
        end_report(MODULES_FAILED, counts);
}

static void abandon_report(void)
{
    close_report();
    wanted = WANT_NOTHING;
    steady = (struct loader_counts){0};
    stalled_since = 0;
}

static bool may_go_on(void)
{
    return connection_unread_bytes() < MAX_UNREAD_BYTES &&
           (!report.running || pthread_equal(report.thread, pthread_self()));
}

bool modules_have_work(void)
{
    return load_ordered(&has_work);
}

enum modules_status modules_step(void)
{
    if (!modules_have_work())
        return MODULES_IDLE;
    int64_t time = time_now(CLOCK_REALTIME);
    struct loader_counts counts = loader_ask();
    agent_lock();
    bool has_room = may_go_on();
    if (has_room && report.running)
        continue_report(counts);
    else if (has_room && wanted != WANT_NOTHING)
        begin_report(counts, time);
    if (has_room || !stalled_since) {
        stalled_since = has_room ? 0 : time;
    } else if (llabs(time - stalled_since) > MAX_STALL) {
        abandon_report();
    }
    bool more = report.running || wanted != WANT_NOTHING;
    store_ordered(&has_work, more);
    agent_unlock();
    return !more ? MODULES_IDLE : has_room ? MODULES_MORE : MODULES_NO_ROOM;
}

void modules_stop_stepping(void)
{
    agent_lock();
    if (report.running && pthread_equal(report.thread, pthread_self())) {
        close_report();
        wanted = WANT_REPORT;
    }
    agent_unlock();
}

void modules_start(void)
{
    abandon_report();
    is_ending = false;
    modules_request(0);
}

void modules_request(uint32_t serial)
{
    wanted = WANT_REPORT;
    wanted_serial = serial;
    store_ordered(&has_work, true);
}

void modules_check(void)
{
    wanted = MAX(wanted, WANT_CHECK);
    store_ordered(&has_work, true);
}

static void make_last_report(struct loader_counts counts, int64_t time)
{
    is_ending = true;
    if (report.running)
        wanted = WANT_REPORT;
    close_report();
    wanted = MAX(wanted, WANT_CHECK);
    if (connection_is_open())
        begin_report(counts, time);
    while (report.running)
        continue_report(counts);
    wanted = WANT_NOTHING;
}

void modules_finish(void)
{
    make_last_report((struct loader_counts){0}, time_now(CLOCK_REALTIME));
}

__attribute__((destructor)) static void report_at_exit(void)
{
    if (!writers_usable())
        return;
    PRESERVE_ERRNO;
    agent_lock();
    bool connected = connection_is_open();
    agent_unlock();
    if (!connected)
        return;
    int64_t time = time_now(CLOCK_REALTIME);
    struct loader_counts counts = loader_ask();
    agent_lock();
    make_last_report(counts, time);
    agent_unlock();
}
