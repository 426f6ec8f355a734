/* Snapshots, uploads, and the code that a session knows. */
#include "server/base/limits.h"
#include "server/base/parse.h"
#include "server/http/handlers/common.h"
#include "server/http/work.h"
#include "server/json/members.h"
#include "server/recordings/recorded_process.h"
#include "server/recordings/snapshot.h"
#include "server/recordings/upload.h"
#include "server/sessions/contents.h"

/* ---- Snapshots ---- */

/* A snapshot is finished even if its client leaves, so whichever ends last frees this. */
struct snapshot_wait {
    bool is_over;
    bool client_left;
    struct session *session;
    struct error error;
};

static void note_snapshot(void *context, struct session *snapshot, const struct error *error)
{
    struct snapshot_wait *wait = context;
    if (wait->client_left) {
        free(wait);
        return;
    }
    wait->is_over = true;
    if (snapshot)
        wait->session = session_hold(snapshot);
    else
        wait->error = *error;
    loop_announce_change();
}

static void release_snapshot_wait(void *state)
{
    struct snapshot_wait *wait = state;
    wait->client_left = true;
    if (!wait->is_over)
        return;
    WITH_STATE_LOCK;
    session_release(wait->session);
    free(wait);
}

/* With `request->error` if there is none. */
static void reply_new_session(struct request *request, struct session *session)
{
    if (!session) {
        reply_error(request);
        return;
    }
    state_lock();
    session_release(request->session);
    request->session = session_hold(session);
    state_unlock();
    reply_created_session(request);
}

static void reply_if_saved(struct request *request)
{
    const struct snapshot_wait *wait = request->state;
    request->error = wait->error;
    if (wait->is_over)
        reply_new_session(request, wait->session);
}

void handle_snapshot(struct request *request)
{
    struct error *error = &request->error;
    AUTO_JSON *body = json_parse(&request->body, LIMIT_BODY_BYTES, error);
    const char *name = NULL;
    if (!body || !json_check_object(NULL, body, (const char *const[]){"name", NULL}, error) ||
        !json_read_name(NULL, json_member(body, "name"), &name, error)) {
        reply_error(request);
        return;
    }
    if (!bind_session(request))
        return;
    struct snapshot_wait *wait = request->state = allocate_zeroed(sizeof *wait);
    request->release_state = release_snapshot_wait;
    state_lock();
    wait->is_over = !snapshot_take(request->session, name, note_snapshot, wait, &wait->error);
    state_unlock();
    request_wait(request, reply_if_saved);
}

/* ---- Uploads ---- */

static void release_upload(void *upload)
{
    upload_release(upload);
}

static void read_on(void *context)
{
    struct request *request = context;
    if (request->phase == REQUEST_RECEIVING)
        request_resume(request);
}

void receive_upload(struct request *request, const char *bytes, size_t size)
{
    if (bytes) {
        if (!upload_add(request->state, bytes, size))
            request_suspend(request);
        return;
    }
    const char *length_text = request_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);
    uint64_t length;
    bool is_known = length_text && parse_unsigned(length_text, &length);
    request->state = upload_begin(is_known ? length : 0, read_on, request, &request->error);
    request->release_state = release_upload;
    if (!request->state)
        reply_error(request);
}

static void reply_if_stored(struct request *request)
{
    if (upload_is_over(request->state))
        reply_new_session(request, upload_result(request->state, &request->error));
}

void handle_upload(struct request *request)
{
    upload_end(request->state);
    request_wait(request, reply_if_stored);
}

/* ---- Code. Once `request->process` is set, the handlers for live processes do the rest. ---- */

struct code_load {
    struct recording *recording;
    struct origin *origin;
    int64_t doubt_from;
    bool is_final;
    struct process *process;
    request_step *answer;
};

static void release_code_load(void *state)
{
    struct code_load *load = state;
    WITH_STATE_LOCK;
    process_release(load->process);
    origin_release(load->origin);
    recording_release(load->recording);
    free(load);
}

static void load_code(struct request *request)
{
    struct code_load *load = request->state;
    load->process = recorded_process_load(load->recording, load->origin, load->doubt_from);
}

static void answer_from_recording(struct request *request)
{
    struct code_load *load = request->state;
    request_step *answer = load->answer;
    state_lock();
    request->process = process_hold(load->process);
    if (load->is_final && !request->session->deleted)
        recorded_process_keep(load->process);
    state_unlock();
    release_code_load(load);
    request->state = NULL;
    request->release_state = NULL;
    answer(request);
}

static bool origin_answers_to(const struct origin *origin, const char *key)
{
    uint64_t pid;
    return !key || strcmp(origin->id.text, key) == 0 || strcmp(origin->name, key) == 0 ||
           (parse_unsigned(key, &pid) && pid == origin->pid);
}

static struct origin *choose_origin(const struct session *session, const char *key, struct error *error)
{
    origin_list origins;
    session_origins(session, &origins);
    struct origin *found[2] = {0};
    for (size_t i = 0; i < origins.count; i++)
        if (origin_answers_to(origins.items[i], key))
            found[found[0] != NULL] = origins.items[i];
    free(origins.items);
    if (found[1])
        error_set(error, ERROR_CONFLICT,
                  "process: it could be %s or %s; give one of the ids in the session's `processes`", found[0]->id.text,
                  found[1]->id.text);
    else if (!found[0])
        error_set(error, ERROR_NOT_FOUND, "process: the session has none%s%.64s%s",
                  key ? " with the id, pid or name \"" : "", key ? key : "", key ? "\"" : "");
    return found[1] ? NULL : found[0];
}

/* With the lock. Sets `request->process`, or else `request->state` to a load, or else the error. */
static void find_code(struct request *request, request_step *answer)
{
    struct session *session = request->session;
    struct origin *origin = choose_origin(session, request_query(request, "process"), &request->error);
    if (!origin)
        return;
    struct process *process = recorded_process_find(origin), *live;
    TAILQ_FOREACH (live, processes_all(), link)
        process = live->origin == origin ? live : process;
    if (process) {
        request->process = process_hold(process);
    } else if (session->recording) {
        /* Changes to code are written later than the records around them, by less than a second. */
        int64_t doubt_from = session->cut_short ? MAX(session->stopped_at, SECOND + 1) - SECOND : 0;
        struct code_load *load = request->state = allocate(sizeof *load);
        *load = (struct code_load){
            recording_hold(session->recording), origin_hold(origin), doubt_from, !session->recorder, NULL, answer};
        request->release_state = release_code_load;
    } else {
        error_set(&request->error, ERROR_NOT_FOUND,
                  "process: %s exited long ago, and only a session in a file keeps its code", origin->id.text);
    }
}

static void with_session_code(struct request *request, request_step *answer)
{
    if (!bind_session(request))
        return;
    state_lock();
    find_code(request, answer);
    state_unlock();
    if (request->process)
        answer(request);
    else if (request->state)
        request_work(request, load_code, answer_from_recording);
    else
        reply_error(request);
}

void handle_session_symbols(struct request *request)
{
    with_session_code(request, handle_symbols);
}

void handle_session_symbol(struct request *request)
{
    with_session_code(request, handle_symbol);
}

void handle_session_resolve(struct request *request)
{
    with_session_code(request, handle_resolve);
}
