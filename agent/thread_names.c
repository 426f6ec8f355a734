#include "agent/thread_names.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/lifecycle.h"
#include "agent/memory.h"
#include "agent/writers.h"
#include "proto/sampling/thread_watch.h"

/* How long a given name outlasts its thread's destructors, during which /proc still lists the thread. */
#define EXIT_GRACE (1 * SECOND)

/* Reading /proc takes no more than one part in so many of the time; a request that comes sooner gets the old names. */
#define SURVEY_SHARE 100
#define FREE_SURVEY (2 * MILLISECOND)

struct named_thread {
    uint32_t tid;
    char name[RINGSIDE_MAX_THREAD_NAME + 1];
};

struct given_name {
    struct given_name *next, **link;
    struct named_thread thread;
    int64_t exited_at; /* CLOCK_MONOTONIC, or 0 */
};

/* By tid. */
struct survey {
    struct named_thread *threads;
    size_t count, capacity;
    int64_t cost; /* in processor time */
};

/* The agent's lock guards these. The list of the exited has the oldest first. */
static struct given_name *living, *exited, **exited_end = &exited;
static struct survey noted;
static uint32_t notes_when_all_were_noted, requested_serial;
static int64_t next_survey_at;
static bool requested;
static pthread_key_t exit_key;
static bool has_exit_key;

static THREAD_LOCAL struct given_name *own_name;
static THREAD_LOCAL bool has_given_name;
static THREAD_LOCAL const struct shared_memory *introduced_in;

static void note(const struct named_thread *thread)
{
    const struct shared_memory *memory = memory_current();
    if (!memory)
        return;
    uint32_t number = fetch_add(&memory->annex->notes_begun, 1);
    struct thread_note *note = &memory->annex->notes[number % THREAD_NOTES];
    exchange(&note->sealed, 0);
    note->tid = thread->tid;
    memcpy(note->name, thread->name, sizeof note->name);
    /* Pairs with the acquire in the server's thread_notes.c. */
    store_release(&note->sealed, number + 1);
}

void thread_names_update_self(void)
{
    struct named_thread self = {.tid = writer_thread_id()};
    if (introduced_in && !has_given_name && prctl(PR_GET_NAME, self.name) == 0)
        note(&self);
}

void thread_names_introduce_self(void)
{
    if (introduced_in == memory_current())
        return;
    introduced_in = memory_current();
    thread_names_update_self();
}

/* ---- Names that the program gives ---- */

static void forget_exited(int64_t before)
{
    while (exited && exited->exited_at < before) {
        struct given_name *given = exited;
        exited = given->next;
        free(given);
    }
    exited_end = exited ? exited_end : &exited;
}

static void unlink_name(struct given_name *given)
{
    *given->link = given->next;
    if (given->next)
        given->next->link = given->link;
}

static void link_name(struct given_name *given)
{
    given->next = living;
    given->link = &living;
    if (living)
        living->link = &given->next;
    living = given;
}

static void thread_exits(void *unused)
{
    (void)unused;
    PRESERVE_ERRNO;
    if (!own_name || !writers_usable())
        return;
    agent_lock();
    unlink_name(own_name);
    own_name->next = NULL;
    own_name->exited_at = time_now(CLOCK_MONOTONIC);
    forget_exited(own_name->exited_at - EXIT_GRACE);
    *exited_end = own_name;
    exited_end = &own_name->next;
    own_name = NULL;
    agent_unlock();
}

static int give_name(const char *name)
{
    has_exit_key = has_exit_key || pthread_key_create(&exit_key, thread_exits) == 0;
    if (!own_name) {
        if (!has_exit_key || pthread_setspecific(exit_key, &living) != 0 || !(own_name = calloc(1, sizeof *own_name)))
            return -ENOMEM;
        link_name(own_name);
    }
    own_name->thread = (struct named_thread){.tid = writer_thread_id()};
    memcpy(own_name->thread.name, name, strlen(name));
    has_given_name = true;
    note(&own_name->thread);
    return 0;
}

int ringside_thread_set_name(const char *name)
{
    PRESERVE_ERRNO;
    int error = !name || !name[0]                         ? -EINVAL
                : strlen(name) > RINGSIDE_MAX_THREAD_NAME ? -ENAMETOOLONG
                                                          : lifecycle_prepare();
    if (error)
        return error;
    agent_lock();
    error = give_name(name);
    agent_unlock();
    return error;
}

void thread_names_start(void)
{
    noted.count = 0;
    next_survey_at = 0;
    for (const struct given_name *given = living; given; given = given->next)
        note(&given->thread);
}

void thread_names_continue_in_child(void)
{
    forget_exited(INT64_MAX);
    for (struct given_name *given = living, *next; given; given = next) {
        next = given->next;
        if (given != own_name)
            free(given);
    }
    living = NULL;
    if (own_name) {
        own_name->thread.tid = writer_thread_id();
        link_name(own_name);
    }
    introduced_in = NULL;
    requested = false;
}

/* ---- Names from the kernel ---- */

static int by_tid(const void *left, const void *right)
{
    const struct named_thread *a = left, *b = right;
    return (a->tid > b->tid) - (a->tid < b->tid);
}

static struct named_thread *find(const struct survey *survey, const struct named_thread *thread)
{
    return survey->count > 0 ? bsearch(thread, survey->threads, survey->count, sizeof *thread, by_tid) : NULL;
}

/* As getdents64 gives it. A sanitizer would take opendir's descriptor for the host's of the same number. */
struct folder_entry {
    uint64_t inode, offset;
    uint16_t size;
    uint8_t type;
    char name[];
};

/* The agent's own threads come and go, and are left out. */
static void survey_thread(struct survey *survey, uint32_t tid)
{
    struct named_thread thread = {.tid = tid};
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%u/comm", tid);
    host_read_text(path, thread.name, sizeof thread.name);
    thread.name[MAX(strlen(thread.name), 1) - 1] = '\0'; /* the newline */
    if (strcmp(thread.name, AGENT_THREAD_NAME) == 0 && tid != (uint32_t)getpid())
        return;
    if (survey->count == survey->capacity) {
        size_t capacity = MAX(2 * survey->capacity, 16);
        struct named_thread *threads = reallocarray(survey->threads, capacity, sizeof *threads);
        if (!threads)
            return;
        survey->threads = threads;
        survey->capacity = capacity;
    }
    survey->threads[survey->count++] = thread;
}

static void survey_threads(void *context)
{
    struct survey *survey = context;
    int64_t began = time_now(CLOCK_THREAD_CPUTIME_ID);
    long tasks = host_has_own_proc() ? syscall(SYS_openat, AT_FDCWD, "/proc/self/task", O_RDONLY | O_CLOEXEC) : -1;
    if (tasks < 0)
        return;
    _Alignas(struct folder_entry) char entries[4 * KIB];
    for (long size; (size = syscall(SYS_getdents64, tasks, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < size;) {
            const struct folder_entry *entry = (const void *)(entries + at);
            if (entry->name[0] != '.')
                survey_thread(survey, (uint32_t)strtoul(entry->name, NULL, 10));
            at += entry->size;
        }
    }
    syscall(SYS_close, tasks);
    if (survey->threads)
        qsort(survey->threads, survey->count, sizeof *survey->threads, by_tid);
    survey->cost = time_now(CLOCK_THREAD_CPUTIME_ID) - began;
}

static void prefer_given_names(const struct survey *survey, const struct given_name *given)
{
    for (struct named_thread *thread; given; given = given->next)
        if ((thread = find(survey, &given->thread)))
            *thread = given->thread;
}

static void note_changes(struct survey survey)
{
    forget_exited(time_now(CLOCK_MONOTONIC) - EXIT_GRACE);
    prefer_given_names(&survey, exited);
    prefer_given_names(&survey, living);
    /* A server with no session does not read the notes, so by now the earlier ones may have been overwritten. */
    uint32_t notes = load_ordered(&memory_current()->annex->notes_begun);
    if (notes - notes_when_all_were_noted > THREAD_NOTES / 2 + noted.count || noted.count == 0) {
        notes_when_all_were_noted = notes;
        noted.count = 0;
    }
    for (size_t i = 0; i < survey.count; i++) {
        const struct named_thread *thread = &survey.threads[i], *before = find(&noted, thread);
        if (thread->name[0] && (!before || strcmp(before->name, thread->name) != 0))
            note(thread);
    }
    free(noted.threads);
    noted = survey;
}

void thread_names_request(uint32_t serial)
{
    requested_serial = serial;
    store_relaxed(&requested, true);
}

void thread_names_step(struct errand_thread *errands)
{
    if (!load_relaxed(&requested) || !exchange(&requested, false))
        return;
    agent_lock();
    struct message reply = {MESSAGE_THREADS_NAMED, requested_serial};
    bool is_due = time_now(CLOCK_MONOTONIC) >= next_survey_at;
    agent_unlock();

    struct survey survey = {0};
    if (is_due)
        apart_run(errands, survey_threads, &survey);
    agent_lock();
    if (is_due) {
        next_survey_at = survey.cost > FREE_SURVEY ? time_now(CLOCK_MONOTONIC) + SURVEY_SHARE * survey.cost : 0;
        note_changes(survey);
    }
    connection_send(&reply, sizeof reply, NULL);
    agent_unlock();
}
