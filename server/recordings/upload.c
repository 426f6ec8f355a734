#include "server/recordings/upload.h"

#include <errno.h>
#include <stdio.h>

#include "server/base/limits.h"
#include "server/base/state_lock.h"
#include "server/recordings/disk_file.h"
#include "server/recordings/job.h"
#include "server/recordings/load.h"
#include "server/recordings/store.h"
#include "server/recordings/stored.h"

/* One part is written while the next arrives. */
#define PART_BYTES MIB

struct upload {
    struct id id;
    void (*on_progress)(void *context);
    void *context;
    struct buffer arriving;
    bool has_ended;
    bool released;
    bool working;
    bool is_over;
    struct session *session;

    /* The worker's while it works. */
    struct buffer part;
    bool is_last_part;
    bool failed;
    struct disk_file file;
    struct recording *recording;
    struct error error;
};

static size_t under_way;

struct upload *upload_begin(uint64_t expected_bytes, void (*on_progress)(void *context), void *context,
                            struct error *error)
{
    WITH_STATE_LOCK;
    if (under_way == LIMIT_UPLOADS)
        error_set(error, ERROR_LIMIT, "%d uploads are under way already; try again", LIMIT_UPLOADS);
    if (under_way == LIMIT_UPLOADS || !store_check(expected_bytes, error) || !sessions_have_room(error))
        return NULL;
    struct upload *upload = allocate(sizeof *upload);
    *upload = (struct upload){id_next('s'), on_progress, .context = context};
    under_way++;
    return upload;
}

/* Only a whole upload gets the name under which a restarted server would list it. */
static bool take_file(struct upload *upload, const char *partial)
{
    AUTO_FREE char *path = store_path(&upload->id, UPLOAD_FILE);
    if (!disk_file_close(&upload->file, true, &upload->error))
        return false;
    if (rename(partial, path) < 0)
        return fail(&upload->error, ERROR_SYSTEM, "cannot rename %.400s: %s", partial, strerror(errno));
    struct error error;
    upload->recording = recording_load(path, true, &error);
    return upload->recording || fail(&upload->error, error.kind, "body: %.500s", error.detail);
}

static void write_part(void *context)
{
    struct upload *upload = context;
    struct error *error = &upload->error;
    AUTO_FREE char *partial = store_path(&upload->id, PARTIAL_UPLOAD_FILE);
    upload->failed =
        upload->failed || !(upload->file.path || disk_file_create(&upload->file, copy_string(partial), error)) ||
        !store_has_room(upload->part.length, error) || !disk_file_append(&upload->file, &upload->part, 0, error) ||
        (upload->is_last_part && !take_file(upload, partial));
    if (upload->failed) {
        disk_file_close(&upload->file, false, NULL);
        store_remove_folder(&upload->id);
    }
}

static void after_part(void *context);

static void go_on(struct upload *upload)
{
    if (upload->working || !(upload->has_ended || upload->released || upload->arriving.length >= PART_BYTES))
        return;
    struct buffer spent = upload->part;
    upload->part = upload->arriving;
    upload->arriving = spent;
    upload->arriving.length = 0;
    upload->is_last_part = upload->has_ended || upload->released;
    upload->failed |= upload->released;
    upload->working = true;
    job_start(write_part, after_part, upload);
}

static void after_part(void *context)
{
    struct upload *upload = context;
    upload->working = false;
    upload->is_over = upload->is_last_part;
    if (!upload->is_over) {
        go_on(upload);
    } else if (upload->recording) {
        WITH_STATE_LOCK;
        upload->session = session_hold(stored_session_create(upload->id, upload->recording, NULL));
    }
    loop_announce_change();
    if (!upload->released)
        upload->on_progress(upload->context);
    else if (upload->is_over)
        upload_release(upload);
}

bool upload_add(struct upload *upload, const void *bytes, size_t size)
{
    buffer_append(&upload->arriving, bytes, size);
    go_on(upload);
    return upload->arriving.length < PART_BYTES;
}

void upload_end(struct upload *upload)
{
    upload->has_ended = true;
    go_on(upload);
}

bool upload_is_over(const struct upload *upload)
{
    return upload->is_over;
}

struct session *upload_result(const struct upload *upload, struct error *error)
{
    *error = upload->error;
    return upload->session;
}

void upload_release(struct upload *upload)
{
    upload->released = true;
    if (!upload->is_over) {
        go_on(upload);
        return;
    }
    WITH_STATE_LOCK;
    session_release(upload->session);
    buffer_free(&upload->arriving);
    buffer_free(&upload->part);
    free(upload);
    under_way--;
}
