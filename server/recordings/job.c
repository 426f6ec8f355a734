#include "server/recordings/job.h"

#include "server/base/allocate.h"
#include "server/base/loop.h"

struct job {
    uv_work_t handle;
    job_step *work;
    job_step *done;
    void *context;
};

static size_t running;

static void run(uv_work_t *handle)
{
    struct job *job = handle->data;
    job->work(job->context);
}

static void finish(uv_work_t *handle, int status)
{
    (void)status;
    struct job *job = handle->data;
    job->done(job->context);
    free(job);
    job_end();
}

void job_start(job_step *work, job_step *done, void *context)
{
    struct job *job = allocate(sizeof *job);
    *job = (struct job){.handle.data = job, .work = work, .done = done, .context = context};
    job_begin();
    uv_queue_work(loop_get(), &job->handle, run, finish);
}

void job_begin(void)
{
    running++;
}

void job_end(void)
{
    running--;
}

bool jobs_are_running(void)
{
    return running > 0;
}
