#include "server/native/job.h"

#include <pthread.h>

#include "proto/atomics.h"
#include "server/base/allocate.h"
#include "server/base/limits.h"
#include "server/base/loop.h"
#include "server/native/symbolizer_process.h"

/* Each address is asked about once, however often it was added. */
struct question {
    struct native_module *module;
    uint64_t address;
    const struct native_symbol *answer;
};

struct native_job {
    TAILQ_ENTRY(native_job) link;
    ARRAY_OF(struct question) questions;
    uint32_t *slots; /* a hash table of numbers, each plus 1 */
    size_t slot_count;

    /* The worker's, from the start until it is done. */
    struct question **order;
    struct native_symbol *answers; /* in that order */
    size_t answered;
    ARRAY_OF(char *) replies;
    size_t reply_bytes;

    bool started, done, abandoned; /* written under the lock */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t work_came = PTHREAD_COND_INITIALIZER;
static TAILQ_HEAD(, native_job) queue = TAILQ_HEAD_INITIALIZER(queue);
static bool worker_exists;

struct native_job *native_job_create(void)
{
    return allocate_zeroed(sizeof(struct native_job));
}

static void destroy(struct native_job *job)
{
    for (size_t i = 0; i < job->questions.count; i++)
        native_module_release(job->questions.items[i].module);
    for (size_t i = 0; i < job->replies.count; i++)
        free(job->replies.items[i]);
    free(job->questions.items);
    free(job->replies.items);
    free(job->slots);
    free(job->order);
    free(job->answers);
    free(job);
}

static uint32_t *find_slot(const struct native_job *job, const struct native_module *module, uint64_t address)
{
    for (size_t i = (address + (uintptr_t)module) * UINT64_C(0x9e3779b97f4a7c15) >> 32;; i++) {
        uint32_t *slot = &job->slots[i & (job->slot_count - 1)];
        if (!*slot ||
            (job->questions.items[*slot - 1].address == address && job->questions.items[*slot - 1].module == module))
            return slot;
    }
}

uint32_t native_job_add(struct native_job *job, struct native_module *module, uint64_t address)
{
    if (2 * job->questions.count >= job->slot_count) {
        free(job->slots);
        job->slot_count = MAX(4 * job->slot_count, 16);
        job->slots = allocate_zeroed(job->slot_count * sizeof *job->slots);
        for (uint32_t i = 0; i < job->questions.count; i++)
            *find_slot(job, job->questions.items[i].module, job->questions.items[i].address) = i + 1;
    }
    uint32_t *slot = find_slot(job, module, address);
    if (!*slot) {
        ARRAY_APPEND(&job->questions, ((struct question){native_module_hold(module), address, NULL}));
        *slot = (uint32_t)job->questions.count;
    }
    return *slot - 1;
}

/* ---- The worker ---- */

static int compare_questions(const void *a, const void *b)
{
    const struct question *first = *(struct question *const *)a, *second = *(struct question *const *)b;
    if (first->module != second->module)
        return (uintptr_t)first->module < (uintptr_t)second->module ? -1 : 1;
    return (first->address > second->address) - (first->address < second->address);
}

static void put_in_order(struct native_job *job)
{
    size_t count = job->questions.count;
    job->answers = allocate(count * sizeof *job->answers);
    job->order = allocate(count * sizeof(struct question *));
    for (size_t i = 0; i < count; i++)
        job->order[i] = &job->questions.items[i];
    qsort(job->order, count, sizeof(struct question *), compare_questions);
    for (size_t i = 0; i < count; i++)
        job->order[i]->answer = &job->answers[i];
}

/* Answers the next questions that are about one module. */
static void answer_some(struct native_job *job)
{
    const struct native_module *module = job->order[job->answered]->module;
    struct wire_question question = {0};
    for (size_t i = job->answered;
         i < job->questions.count && job->order[i]->module == module && question.count < WIRE_MAX_OFFSETS; i++)
        question.offsets[question.count++] = job->order[i]->address - module->start + module->file_offset;

    struct native_symbol *answers = &job->answers[job->answered];
    struct buffer reply = {0};
    const char *failure = !module->file           ? "the server could not open the file that is mapped"
                          : !module->file->is_elf ? "the file is not in ELF format"
                                                  : symbolizer_ask(module, &question, &reply);
    if (!failure && !native_symbols_parse(buffer_text(&reply), reply.length, answers, question.count))
        failure = "the symbolizer's reply makes no sense";
    for (size_t i = 0; failure && i < question.count; i++)
        answers[i] = (struct native_symbol){.warning = failure};
    ARRAY_APPEND(&job->replies, reply.bytes);
    job->reply_bytes += reply.length;
    job->answered += question.count;
}

/* Holding the lock. Jobs take turns, so that a large one does not hold up the rest. */
static void give_turn(struct native_job *job)
{
    TAILQ_REMOVE(&queue, job, link);
    if (!job->abandoned) {
        pthread_mutex_unlock(&lock);
        if (!job->order)
            put_in_order(job);
        answer_some(job);
        pthread_mutex_lock(&lock);
    }
    if (job->abandoned) {
        destroy(job);
    } else if (job->answered < job->questions.count && !native_job_overflowed(job)) {
        TAILQ_INSERT_TAIL(&queue, job, link);
    } else {
        store_release(&job->done, true); /* pairs with native_job_is_done */
        loop_announce_change();          /* under the lock: while the job has an owner, there is a loop */
    }
}

static void *work(void *unused)
{
    pthread_setname_np(pthread_self(), "native");
    pthread_mutex_lock(&lock);
    for (bool is_idle = false; !is_idle || !TAILQ_EMPTY(&queue);) {
        while (!TAILQ_EMPTY(&queue))
            give_turn(TAILQ_FIRST(&queue));
        struct timespec deadline = timespec_of(time_now(CLOCK_REALTIME) + LIMIT_SYMBOLIZER_IDLE);
        is_idle = pthread_cond_timedwait(&work_came, &lock, &deadline) != 0;
        if (is_idle && TAILQ_EMPTY(&queue)) {
            pthread_mutex_unlock(&lock);
            symbolizer_stop();
            pthread_mutex_lock(&lock);
        }
    }
    worker_exists = false;
    pthread_mutex_unlock(&lock);
    return unused;
}

/* ---- The owner ---- */

static void give_up(struct native_job *job, const char *reason)
{
    put_in_order(job);
    for (; job->answered < job->questions.count; job->answered++)
        job->answers[job->answered] = (struct native_symbol){.warning = reason};
    store_release(&job->done, true);
    loop_announce_change();
}

void native_job_start(struct native_job *job)
{
    if (job->questions.count == 0) {
        job->done = true;
        return;
    }
    pthread_mutex_lock(&lock);
    pthread_t thread;
    if (!worker_exists && pthread_create(&thread, NULL, work, NULL) == 0) {
        pthread_detach(thread);
        worker_exists = true;
    }
    if (worker_exists) {
        job->started = true;
        TAILQ_INSERT_TAIL(&queue, job, link);
        pthread_cond_signal(&work_came);
    } else {
        give_up(job, "the server cannot start a thread to ask the symbolizer");
    }
    pthread_mutex_unlock(&lock);
}

bool native_job_is_done(const struct native_job *job)
{
    return load_acquire(&job->done);
}

bool native_job_overflowed(const struct native_job *job)
{
    return job->reply_bytes > LIMIT_NATIVE_REPLY_BYTES;
}

const struct native_symbol *native_job_symbol(const struct native_job *job, uint32_t number)
{
    return job->questions.items[number].answer;
}

const struct native_module *native_job_module(const struct native_job *job, uint32_t number)
{
    return job->questions.items[number].module;
}

void native_job_release(struct native_job *job)
{
    if (!job)
        return;
    pthread_mutex_lock(&lock);
    bool is_ours = !job->started || job->done;
    job->abandoned = true;
    pthread_mutex_unlock(&lock);
    if (is_ours)
        destroy(job);
}
