#include "server/collections/live.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "proto/packet.h"
#include "server/base/files.h"
#include "server/base/loop.h"
#include "server/base/paths.h"
#include "server/base/state_lock.h"
#include "server/processes/process.h"

static struct live_collection_list collections = TAILQ_HEAD_INITIALIZER(collections);
static const char *given_data_dir;
static struct watcher watcher;

const struct live_collection_list *live_collections_all(void)
{
    return &collections;
}

/* ---- A collection's thread ---- */

/* Publishes the summary, and then sleeps. Returns whether to go on. */
static bool rest(struct live_collection *collection, int64_t until, const char *reason_to_stop)
{
    struct collection_status *status = &collection->status;
    const struct collection_summary *summary = collector_summary(collection->collector);
    pthread_mutex_lock(&collection->lock);
    bool is_news = summary->processes != status->summary.processes || summary->refusal != status->summary.refusal;
    memcpy(&status->summary, summary,
           offsetof(struct collection_summary, failures) + summary->failure_count * sizeof *summary->failures);
    status->reason = status->reason ? status->reason : reason_to_stop;
    if (is_news)
        loop_announce_change();
    struct timespec deadline = timespec_of(until);
    if (!status->reason)
        pthread_cond_clockwait(&collection->stop_asked, &collection->lock, CLOCK_MONOTONIC, &deadline);
    bool goes_on = !status->reason;
    pthread_mutex_unlock(&collection->lock);
    return goes_on;
}

static void *collect(void *argument)
{
    struct live_collection *collection = argument;
    pthread_setname_np(pthread_self(), "collection");
    int64_t end = collection->spec.duration ? time_now(CLOCK_MONOTONIC) + collection->spec.duration : INT64_MAX;
    for (bool goes_on = true; goes_on;) {
        int64_t sleep = collector_pass(collection->collector), now = time_now(CLOCK_MONOTONIC);
        const char *reason = collector_is_full(collection->collector) ? "full" : now >= end ? "duration" : NULL;
        goes_on = rest(collection, MIN(now + sleep, end), reason);
    }
    struct collection_status status = {.is_stopped = true};
    status.write_error = collector_finish(collection->collector, &status.summary);
    status.stopped_at = time_now(CLOCK_REALTIME);
    pthread_mutex_lock(&collection->lock);
    status.reason = status.write_error ? "error" : status.summary.is_full ? "full" : collection->status.reason;
    collection->status = status;
    pthread_mutex_unlock(&collection->lock);
    loop_announce_change();
    return NULL;
}

/* ---- The loop's side ---- */

void live_collection_status(struct live_collection *collection, struct collection_status *status)
{
    pthread_mutex_lock(&collection->lock);
    *status = collection->status;
    pthread_mutex_unlock(&collection->lock);
}

void live_collection_stop(struct live_collection *collection, const char *reason)
{
    pthread_mutex_lock(&collection->lock);
    collection->status.reason = collection->status.reason ? collection->status.reason : reason;
    pthread_cond_signal(&collection->stop_asked);
    pthread_mutex_unlock(&collection->lock);
}

static bool has_stopped(struct live_collection *collection)
{
    pthread_mutex_lock(&collection->lock);
    bool is_stopped = collection->status.is_stopped;
    pthread_mutex_unlock(&collection->lock);
    return is_stopped;
}

static void join(struct live_collection *collection)
{
    pthread_join(collection->thread, NULL);
    WITH_STATE_LOCK;
    process_release(collection->process);
    collection->process = NULL;
}

static void destroy(struct live_collection *collection)
{
    TAILQ_REMOVE(&collections, collection, link);
    close(collection->file);
    free(collection->process_name);
    free(collection);
}

static bool has_exited(const struct process *process)
{
    WITH_STATE_LOCK;
    return process->state == PROCESS_EXITED;
}

static void review(struct watcher *unused)
{
    (void)unused;
    bool any_runs = false;
    for (struct live_collection *collection = TAILQ_FIRST(&collections), *next; collection; collection = next) {
        next = TAILQ_NEXT(collection, link);
        if (collection->process && has_stopped(collection))
            join(collection);
        if (collection->process && has_exited(collection->process))
            live_collection_stop(collection, "exited");
        any_runs |= collection->process != NULL;
        if (!collection->process && collection->is_deleted)
            destroy(collection);
    }
    if (!any_runs)
        watcher_stop(&watcher);
}

void live_collection_delete(struct live_collection *collection)
{
    collection->is_deleted = true;
    live_collection_stop(collection, "deleted");
    if (!collection->process)
        destroy(collection);
}

struct live_collection *live_collection_find(const char *id, struct error *error)
{
    struct live_collection *collection;
    TAILQ_FOREACH (collection, &collections, link)
        if (!collection->is_deleted && strcmp(collection->id.text, id) == 0)
            return collection;
    error_set(error, ERROR_NOT_FOUND, "there is no collection \"%.64s\"", id);
    return NULL;
}

static bool has_room(const struct process *process, struct error *error)
{
    size_t held = 0, running = 0;
    struct live_collection *other;
    TAILQ_FOREACH (other, &collections, link) {
        bool runs = other->process && !has_stopped(other);
        if (runs && other->process == process && !other->is_deleted)
            return fail(error, ERROR_CONFLICT, "the process is recording already; stop the collection %s",
                        other->id.text);
        held++;
        running += runs;
    }
    if (running >= LIMIT_RUNNING_COLLECTIONS)
        return fail(error, ERROR_LIMIT, "%d collections are running already; stop one", LIMIT_RUNNING_COLLECTIONS);
    return held < LIMIT_COLLECTIONS ||
           fail(error, ERROR_LIMIT, "there are %d collections already; delete one", LIMIT_COLLECTIONS);
}

static int create_file(struct error *error)
{
    AUTO_FREE char *folder = given_data_dir ? copy_string(given_data_dir) : paths_default_data_dir();
    AUTO_FREE char *path = format_string("%s/collection-XXXXXX", folder ? folder : "/var/tmp");
    if (!files_make_parents(path, 0700, error))
        return -1;
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        error_set(error, ERROR_SYSTEM, "cannot make the file %s: %s", path, strerror(errno));
    else
        unlink(path);
    return fd;
}

static bool invite(struct live_collection *collection, struct process *process, struct error *error)
{
    WITH_STATE_LOCK;
    if (!process->feed)
        return fail(error, ERROR_CONFLICT, "the process has exited");
    if (!process->feed->tell_agent)
        return fail(error, ERROR_CONFLICT, "the process has no agent, and only an agent can record compilations");
    struct message message = {.type = MESSAGE_COLLECT};
    struct descriptors spool = {{collector_spool_fd(collection->collector)}, 1};
    if (!process->feed->tell_agent(process, &message, sizeof message, &spool))
        return fail(error, ERROR_CONFLICT, "the process's agent is not reading its socket");
    int cause = pthread_create(&collection->thread, NULL, collect, collection);
    if (cause)
        return fail(error, ERROR_SYSTEM, "cannot start a thread: %s", strerror(cause));
    collection->id = id_next('c');
    collection->process = process_hold(process);
    collection->process_id = process->id;
    collection->pid = process->pid;
    collection->process_name = copy_string(process->name);
    return true;
}

struct live_collection *live_collection_start(struct process *process, const struct collection_spec *spec,
                                              struct error *error)
{
    int file = has_room(process, error) ? create_file(error) : -1;
    if (file < 0)
        return NULL;
    struct live_collection *collection = allocate(sizeof *collection);
    *collection = (struct live_collection){
        .spec = *spec,
        .created_at = time_now(CLOCK_REALTIME),
        .file = file,
        .collector = collector_create(file, &spec->limits, error),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .stop_asked = PTHREAD_COND_INITIALIZER,
    };
    TAILQ_INSERT_TAIL(&collections, collection, link);
    if (collection->collector && invite(collection, process, error)) {
        if (!watcher.list)
            watcher_start(&watcher, review);
        return collection;
    }
    if (collection->collector)
        collector_finish(collection->collector, &collection->status.summary);
    destroy(collection);
    return NULL;
}

void live_collections_open(const char *data_dir)
{
    given_data_dir = data_dir;
}

void live_collections_close(void)
{
    struct live_collection *collection, *next;
    TAILQ_FOREACH (collection, &collections, link)
        live_collection_stop(collection, "deleted");
    for (collection = TAILQ_FIRST(&collections); collection; collection = next) {
        next = TAILQ_NEXT(collection, link);
        if (collection->process)
            join(collection);
        destroy(collection);
    }
    watcher_stop(&watcher);
}
