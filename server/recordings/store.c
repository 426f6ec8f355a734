#include "server/recordings/store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/atomics.h"
#include "server/base/files.h"
#include "server/base/log.h"
#include "server/base/paths.h"
#include "server/base/state_lock.h"
#include "server/recordings/job.h"
#include "server/recordings/load.h"
#include "server/recordings/session_files.h"
#include "server/recordings/stored.h"

static char *folder; /* NULL if the server has none */
static struct error refusal;
static uint64_t quota;
static uint64_t used;

bool store_has_room(uint64_t bytes, struct error *error)
{
    uint64_t now = load_relaxed(&used), most = store_quota_bytes();
    return (now < most && bytes <= most - now) || fail(error, ERROR_NO_ROOM,
                                                       "the quota has no room: recordings take %" PRIu64 " of %" PRIu64
                                                       " bytes; delete some, or give the server a larger --quota",
                                                       now, most);
}

bool store_check(uint64_t bytes, struct error *error)
{
    if (refusal.detail[0])
        *error = refusal;
    return !refusal.detail[0] && store_has_room(bytes, error);
}

void store_refuse_new(void)
{
    error_set(&refusal, ERROR_CONFLICT, "the server is shutting down");
}

void store_count(int64_t bytes)
{
    fetch_add(&used, (uint64_t)bytes);
}

uint64_t store_used_bytes(void)
{
    return load_relaxed(&used);
}

uint64_t store_quota_bytes(void)
{
    return load_relaxed(&quota);
}

void store_set_quota(uint64_t bytes)
{
    store_relaxed(&quota, bytes);
}

char *store_path(const struct id *id, const char *file)
{
    return format_string("%s/%s%s%s", folder, id->text, file ? "/" : "", file ? file : "");
}

static int64_t size_of(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : 0;
}

void store_remove_file(const char *path)
{
    /* A file that somebody copied in was never counted. */
    int64_t size = (int64_t)MIN((uint64_t)size_of(path), load_relaxed(&used));
    if (unlink(path) == 0)
        store_count(-size);
    else if (errno != ENOENT)
        log_error("cannot delete %s: %s", path, strerror(errno));
}

void store_remove_folder(const struct id *id)
{
    AUTO_FREE char *path = store_path(id, NULL);
    AUTO_FREE char *partial = store_path(id, PARTIAL_UPLOAD_FILE);
    path_list files = recording_files_in(path);
    for (size_t i = 0; i < files.count; i++)
        store_remove_file(files.items[i]);
    path_list_free(&files);
    store_remove_file(partial);
    rmdir(path);
}

/* ---- At the start ---- */

/* The lock's descriptor stays open for as long as the server lives. */
static bool take_folder(const char *path, struct error *error)
{
    AUTO_FREE char *lock_path = format_string("%s/lock", path);
    if (!files_make_parents(lock_path, 0700, error))
        return false;
    int fd = open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
        return true;
    int cause = errno;
    if (fd >= 0)
        close(fd);
    if (cause == EWOULDBLOCK)
        return fail(error, ERROR_CONFLICT, "another server had %.300s when this one started", path);
    return fail(error, ERROR_SYSTEM, "cannot lock %.300s: %s", lock_path, strerror(cause));
}

static void restore(const struct id *id)
{
    AUTO_FREE char *path = store_path(id, NULL);
    AUTO_FREE char *partial = store_path(id, PARTIAL_UPLOAD_FILE);
    unlink(partial);
    path_list files = recording_files_in(path);
    for (size_t i = 0; i < files.count; i++)
        store_count(size_of(files.items[i]));
    if (files.count == 0) {
        rmdir(path);
    } else {
        struct error error;
        struct recording *recording = recording_load(path, false, &error);
        if (!recording)
            log_error("the recording in %s cannot be read: %s", path, error.detail);
        WITH_STATE_LOCK;
        stored_session_create(*id, recording, &error);
    }
    path_list_free(&files);
}

static int is_session_id(const struct dirent *entry)
{
    return id_is_sound(entry->d_name);
}

void store_open(const char *data_dir)
{
    sessions_use_files(&recorded_files);
    AUTO_FREE char *fallback = data_dir ? NULL : paths_default_data_dir();
    AUTO_FREE char *path = data_dir || fallback ? format_string("%s/recordings", data_dir ? data_dir : fallback) : NULL;
    struct error error = {.detail = "it has no home folder"};
    if (!path || !take_folder(path, &error)) {
        error_set(&refusal, ERROR_CONFLICT, "this server keeps no recordings: %.400s; give it a --data-dir of its own",
                  error.detail);
        log_warning("%s", refusal.detail);
        return;
    }
    folder = realpath(path, NULL);
    folder = folder ? folder : copy_string(path);
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_session_id, versionsort);
    for (int i = 0; i < count; i++) {
        struct id id;
        stpcpy(id.text, entries[i]->d_name);
        restore(&id);
        free(entries[i]);
    }
    free(entries);
    WITH_STATE_LOCK;
    sessions_sort_by_age();
}

void store_finish_work(void)
{
    while (jobs_are_running())
        uv_run(loop_get(), UV_RUN_ONCE);
}
