#include "proto/sampling/thread_watch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* Listing takes at most 1 part in so many of a processor, and so do the rounds. */
#define LIST_SHARE 400
#define ROUND_SHARE 20

/* While no thread starts, the listings come up to so many periods apart. */
#define MAX_QUIET_PERIODS 4

#define FIRST_ROUND_WEIGHT 1

int thread_watch_read(const struct thread_watch *watch, uint32_t tid, const char *name, char *text, size_t capacity)
{
    char path[sizeof watch->folder + 32];
    snprintf(path, sizeof path, "%s/%u/%s", watch->folder, tid, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, text, capacity - 1);
    int error = size < 0 ? -errno : 0;
    text[MAX(size, 0)] = '\0';
    if (fd >= 0)
        close(fd);
    return error;
}

static bool write_record(struct thread_watch *watch, enum sample_kind kind, uint32_t tid, int64_t weight,
                         const void *payload, size_t size)
{
    struct sample_record record = {kind, (uint32_t)size, tid, 0, time_now(CLOCK_MONOTONIC), weight};
    return watch->write(watch, &record, payload);
}

/* ---- Listing ---- */

static int compare_tids(const void *a, const void *b)
{
    uint32_t first = ((const struct watched_thread *)a)->tid, second = ((const struct watched_thread *)b)->tid;
    return (first > second) - (first < second);
}

/* NULL if there are none to be had. */
static struct watched_thread *read_folder(struct thread_watch *watch, size_t *count)
{
    DIR *folder = opendir(watch->folder);
    if (!folder)
        return NULL;
    struct watched_thread *threads = NULL;
    size_t capacity = 0;
    for (struct dirent *entry; (entry = readdir(folder));) {
        uint32_t tid = (uint32_t)strtoul(entry->d_name, NULL, 10);
        if (tid && *count == capacity) {
            capacity = MAX(2 * capacity, 16);
            void *larger = capacity <= WATCH_MAX_THREADS ? realloc(threads, capacity * sizeof *threads) : NULL;
            watch->missed_some |= !larger;
            if (!larger)
                break;
            threads = larger;
        }
        if (tid)
            threads[(*count)++] = (struct watched_thread){.tid = tid, .timer = -1};
    }
    closedir(folder);
    if (threads)
        qsort(threads, *count, sizeof *threads, compare_tids);
    return threads;
}

/* Threads name themselves early in life, so the name is read ever more rarely. */
static void review_name(struct thread_watch *watch, struct watched_thread *thread)
{
    char name[64];
    if ((thread->listings & (thread->listings - 1)) != 0 ||
        thread_watch_read(watch, thread->tid, "comm", name, sizeof name) != 0)
        return;
    size_t length = strlen(name);
    length -= length > 0; /* its newline */
    name[length] = '\0';
    thread->is_ours =
        thread->tid != watch->pid && (strcmp(name, AGENT_THREAD_NAME) == 0 || strcmp(name, SAMPLING_THREAD_NAME) == 0);
    uint32_t hash = hash_bytes(name, length);
    if (!thread->is_ours && hash != thread->name_hash &&
        write_record(watch, SAMPLE_THREAD_NAME, thread->tid, 0, name, length))
        thread->name_hash = hash;
}

static void drop(struct thread_watch *watch, struct watched_thread *thread)
{
    if (watch->note_gone)
        watch->note_gone(watch, thread);
    write_record(watch, SAMPLE_THREAD_GONE, thread->tid, 0, "", 0);
}

bool thread_watch_list(struct thread_watch *watch)
{
    size_t count = 0, old = 0;
    struct watched_thread *threads = read_folder(watch, &count);
    if (!threads)
        return false;
    for (struct watched_thread *thread = threads; thread < threads + count; thread++) {
        while (old < watch->count && watch->threads[old].tid < thread->tid)
            drop(watch, &watch->threads[old++]);
        if (old < watch->count && watch->threads[old].tid == thread->tid)
            *thread = watch->threads[old++];
        if (thread->listings++ == 0)
            watch->quiet_listings = 0;
        review_name(watch, thread);
        if (watch->note_listed && !thread->is_ours)
            watch->note_listed(watch, thread);
    }
    while (old < watch->count)
        drop(watch, &watch->threads[old++]);
    free(watch->threads);
    watch->threads = threads;
    watch->count = count;
    return true;
}

/* ---- Rounds ---- */

enum thread_state {
    THREAD_GONE,
    THREAD_AWAKE,
    THREAD_BLOCKED,
};

/* The file says "running", or ends in the stack pointer and the program counter. */
static enum thread_state read_state(struct thread_watch *watch, uint32_t tid, struct registers *registers)
{
    char text[256];
    int error = thread_watch_read(watch, tid, "syscall", text, sizeof text);
    if (error == -ENOENT || error == -ESRCH)
        return THREAD_GONE;
    watch->missed_some |= error != 0;
    char *pc = strrchr(text, ' '), *sp = pc ? memrchr(text, ' ', (size_t)(pc - text)) : NULL;
    if (!sp)
        return THREAD_AWAKE;
    registers->known = 0;
    registers_set(registers, REGISTER_SP, strtoull(sp, NULL, 16));
    registers_set(registers, REGISTER_PC, strtoull(pc, NULL, 16));
    return registers->values[REGISTER_PC] ? THREAD_BLOCKED : THREAD_GONE;
}

static void sample_thread(struct thread_watch *watch, struct watched_thread *thread, int64_t weight)
{
    uint64_t activity = watch->activity_of(watch, thread->tid);
    if (activity && activity == thread->activity) {
        write_record(watch, SAMPLE_STILL_BLOCKED, thread->tid, weight, "", 0);
        return;
    }
    thread->activity = 0;
    struct registers registers;
    enum thread_state state = read_state(watch, thread->tid, &registers);
    if (state == THREAD_GONE)
        return;
    struct stack_writer stack = stack_writer_of(watch->stack, sizeof watch->stack);
    if (state == THREAD_BLOCKED)
        watch->walk(watch, &registers, &stack);
    /* If it has run meanwhile, its stack has changed under the walk. */
    if (stack.frames == 0 || watch->activity_of(watch, thread->tid) != activity ||
        (!stack_is_whole(stack.bytes) && !stack.is_full && watch->interrupt && watch->interrupt(watch, thread)))
        write_record(watch, SAMPLE_AWAKE, thread->tid, weight, "", 0);
    else if (write_record(watch, SAMPLE_BLOCKED, thread->tid, weight, stack.bytes, stack.size))
        thread->activity = activity;
}

static void make_round(struct thread_watch *watch, int64_t now)
{
    int64_t weight = watch->last_round ? now - watch->last_round : FIRST_ROUND_WEIGHT;
    watch->last_round = now;
    for (size_t i = 0; i < watch->count; i++)
        if (!watch->threads[i].is_ours)
            sample_thread(watch, &watch->threads[i], weight);
    write_record(watch, SAMPLE_ROUND_END, 0, 0, "", 0);
}

int64_t thread_watch_step(struct thread_watch *watch)
{
    int64_t now = time_now(CLOCK_MONOTONIC);
    if (now >= watch->list_at) {
        int64_t before = time_now(CLOCK_THREAD_CPUTIME_ID);
        thread_watch_list(watch);
        int64_t pause = LIST_SHARE * (time_now(CLOCK_THREAD_CPUTIME_ID) - before);
        int64_t periods = MIN(1 + watch->quiet_listings / MAX_QUIET_PERIODS, MAX_QUIET_PERIODS);
        watch->quiet_listings++;
        watch->list_at = now + MAX(periods * watch->list_period, MIN(pause, 2 * SECOND));
    }
    if (!watch->period)
        return watch->list_at;
    if (now >= watch->round_at) {
        int64_t before = time_now(CLOCK_THREAD_CPUTIME_ID);
        make_round(watch, now);
        int64_t pause = ROUND_SHARE * (time_now(CLOCK_THREAD_CPUTIME_ID) - before);
        /* Rounds keep to their beat, but do not catch up. */
        watch->round_at = MAX(watch->round_at + watch->period, now + MAX(watch->period / 2, MIN(pause, SECOND / 4)));
    }
    return MIN(watch->list_at, watch->round_at);
}

void thread_watch_finish(struct thread_watch *watch)
{
    watch->interrupt = NULL;
    if (watch->last_round)
        make_round(watch, time_now(CLOCK_MONOTONIC));
    for (size_t i = 0; i < watch->count && watch->note_gone; i++)
        watch->note_gone(watch, &watch->threads[i]);
    free(watch->threads);
    watch->threads = NULL;
    watch->count = 0;
}
