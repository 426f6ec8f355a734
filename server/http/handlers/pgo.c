/* A process's PGO counters: as JSON, and as a profile to save. */
#include <string.h>

#include "proto/pgo/format.h"
#include "server/agents/link.h"
#include "server/http/handlers/common.h"
#include "server/http/work.h"
#include "server/pgo/region.h"

struct pgo_job {
    struct pgo_region *region;
    struct pgo_choice choice;
    struct buffer body;
    bool succeeded;
    bool is_uncertain;
};

static void release_job(void *state)
{
    struct pgo_job *job = state;
    buffer_free(&job->body);
    WITH_STATE_LOCK;
    pgo_region_release(job->region);
    free(job);
}

static void start_job(struct request *request, struct pgo_choice choice, request_step *work, request_step *then)
{
    if (!bind_process(request))
        return;
    struct pgo_job *job = request->state = allocate_zeroed(sizeof *job);
    request->release_state = release_job;
    job->choice = choice;
    state_lock();
    link_hear_out(request->process);
    job->region = pgo_region_hold(request->process->pgo);
    state_unlock();
    request_work(request, work, then);
}

static void write_json(struct request *request)
{
    struct pgo_job *job = request->state;
    struct pgo_report report = {0};
    job->succeeded = pgo_region_read(job->region, &job->choice, &report, &request->error) &&
                     pgo_report_write(&job->body, &report, &request->error);
    pgo_profile_free(&report.profile);
}

static void send_json(struct request *request)
{
    struct pgo_job *job = request->state;
    if (job->succeeded)
        reply_json(request, MHD_HTTP_OK, &job->body);
    else
        reply_error(request);
}

void handle_pgo(struct request *request)
{
    struct pgo_choice choice;
    if (pgo_choice_parse(&choice, request_query(request, "method"), request_query(request, "limit"), &request->error))
        start_job(request, choice, write_json, send_json);
    else
        reply_error(request);
}

static void write_file(struct request *request)
{
    struct pgo_job *job = request->state;
    struct pgo_report report = {0};
    if (!pgo_region_read(job->region, &job->choice, &report, &request->error)) {
        pgo_profile_free(&report.profile);
        return;
    }
    uint8_t *bytes = NULL;
    ssize_t size = report.fault ? 0 : pgo_encode(&report.profile, &bytes);
    if (size > 0)
        job->body = (struct buffer){(char *)bytes, (size_t)size, (size_t)size};
    else
        error_set(&request->error, ERROR_CONFLICT, "no profile can be made: %s",
                  report.fault ? report.fault : strerror((int)-size));
    job->succeeded = size > 0;
    job->is_uncertain = report.refused > 0;
    pgo_profile_free(&report.profile);
}

static void send_file(struct request *request)
{
    struct pgo_job *job = request->state;
    if (!job->succeeded) {
        reply_error(request);
        return;
    }
    AUTO_FREE char *disposition = format_string("attachment; filename=\"%u.pgo\"", request->process->pid);
    reply_buffer(request, MHD_HTTP_OK, MEDIA_BINARY, &job->body);
    reply_add_header(request, MHD_HTTP_HEADER_CONTENT_DISPOSITION, disposition);
    reply_add_header(request, "Ringside-Uncertain", job->is_uncertain ? "true" : "false");
}

void handle_pgo_profile(struct request *request)
{
    start_job(request, (struct pgo_choice){.limit = SIZE_MAX}, write_file, send_file);
}
