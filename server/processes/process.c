#include "server/processes/process.h"

#include <stdarg.h>
#include <stdio.h>

#include "proto/atomics.h"
#include "server/base/buffer.h"
#include "server/base/clock.h"
#include "server/base/log.h"
#include "server/base/parse.h"
#include "server/pgo/region.h"

#define MAX_WARNING_BYTES (4 * KIB)
#define BUFFER_PEAK_KEPT (5 * SECOND)

static struct process_totals forgotten;
static struct process_list processes = TAILQ_HEAD_INITIALIZER(processes);
static uint64_t serial = 1;

uint64_t processes_serial(void)
{
    return load_relaxed(&serial);
}

const struct process_list *processes_all(void)
{
    return &processes;
}

struct process *process_create(const struct process_identity *identity, const struct process_feed *feed, void *context)
{
    struct process *process = allocate(sizeof *process);
    *process = (struct process){
        .references = 1,
        .id = id_next('p'),
        .pid = identity->pid,
        .name = copy_string(identity->name),
        .runtime = copy_string(identity->runtime),
        .agent_version = identity->agent_version ? copy_string(identity->agent_version) : NULL,
        .state = PROCESS_RUNNING,
        .connected_at = clock_wall_now(),
        .feed = feed,
        .feed_context = context,
        .rundowns = {.running = true, .progress_at = time_now(CLOCK_MONOTONIC)},
    };
    process->origin = origin_create(process->id, process->pid, process->name, process->runtime);
    for (uint32_t number = 0; number < TYPE_FIRST_SCHEMA; number++) {
        const struct schema *schema = builtin_schema(number);
        ARRAY_APPEND(&process->types, schema ? event_type_create(number, schema, process->origin) : NULL);
    }
    TAILQ_INSERT_TAIL(&processes, process, link);
    fetch_add(&serial, 1);
    return process;
}

void process_unlist(struct process *process)
{
    TAILQ_REMOVE(&processes, process, link);
    forgotten.events += process->events;
    forgotten.lost += process->lost;
    process_release(process);
}

struct process_totals processes_totals(void)
{
    struct process_totals totals = forgotten;
    const struct process *process;
    TAILQ_FOREACH (process, &processes, link) {
        totals.events += process->events;
        totals.lost += process->lost;
    }
    return totals;
}

struct process *process_hold(struct process *process)
{
    process->references++;
    return process;
}

void process_release(struct process *process)
{
    if (!process || --process->references > 0)
        return;
    for (size_t i = 0; i < process->types.count; i++)
        event_type_release(process->types.items[i]);
    free(process->types.items);
    for (size_t i = 0; i < process->outside_types.count; i++)
        event_type_release(process->outside_types.items[i]);
    free(process->outside_types.items);
    free(process->counters.items);
    origin_release(process->origin);
    code_map_clear(&process->code);
    native_map_clear(&process->native);
    pgo_region_release(process->pgo);
    free(process->name);
    free(process->runtime);
    free(process->agent_version);
    free(process->warnings);
    free(process->error);
    free(process);
}

uint32_t process_add_type(struct process *process, const struct schema *schema)
{
    uint32_t number = (uint32_t)process->types.count;
    ARRAY_APPEND(&process->types, event_type_create(number, schema, process->origin));
    if (role_reading_field(schema->role))
        ARRAY_APPEND(&process->counters, (struct process_counter){.type = process->types.items[number]});
    fetch_add(&serial, 1);
    return number;
}

struct event_type *process_add_outside_type(struct process *process, const struct schema *schema)
{
    uint32_t number = TYPE_LIMIT + (uint32_t)process->outside_types.count;
    struct event_type *type = event_type_create(number, schema, process->origin);
    ARRAY_APPEND(&process->outside_types, type);
    fetch_add(&serial, 1);
    return type;
}

void process_note_buffer_use(struct process *process, size_t bytes, int64_t now)
{
    if (bytes < process->buffer_peak_bytes && now - process->buffer_peak_at < BUFFER_PEAK_KEPT)
        return;
    process->buffer_peak_bytes = bytes;
    process->buffer_peak_at = now;
}

void process_warn(struct process *process, const char *format, ...)
{
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    char *before = process->warnings;
    if (before && (strstr(before, line) || strlen(before) > MAX_WARNING_BYTES))
        return;
    log_warning("%s (pid %u): %s", process->name, process->pid, line);
    process->warnings = format_string("%s%s\n", before ? before : "", line);
    free(before);
}

/* 0 if it does not answer to `key`; else the higher, the better. */
static int rank(const struct process *process, const char *key)
{
    uint64_t pid;
    if (strcmp(process->id.text, key) == 0)
        return 7;
    int match = parse_unsigned(key, &pid) && pid == process->pid ? 2 : strcmp(process->name, key) == 0;
    int standing = process->state != PROCESS_EXITED ? 4 : process->is_succeeded ? 0 : 2;
    return match ? match + standing : 0;
}

bool process_answers_to(const struct process *process, const char *key)
{
    return rank(process, key) > 0;
}

static struct process *first_of_best_rank(struct process *from, const char *key, int least_rank)
{
    struct process *best = NULL;
    for (struct process *process = from; process; process = TAILQ_NEXT(process, link)) {
        int its_rank = rank(process, key);
        if (its_rank >= least_rank) {
            best = process;
            least_rank = its_rank + 1;
        }
    }
    return best;
}

struct process *process_next_candidate(const char *key, const struct process *previous)
{
    return previous ? first_of_best_rank(TAILQ_NEXT(previous, link), key, rank(previous, key))
                    : first_of_best_rank(TAILQ_FIRST(&processes), key, 1);
}

struct process *process_find(const char *key, struct error *error)
{
    struct process *first = process_next_candidate(key, NULL);
    if (first && !process_next_candidate(key, first))
        return first;
    AUTO_BUFFER ids = {0};
    for (const struct process *process = first; process && ids.length < 300;
         process = process_next_candidate(key, process))
        buffer_printf(&ids, "%s%s (pid %u)", ids.length ? ", " : "", process->id.text, process->pid);
    if (first)
        error_set(error, ERROR_CONFLICT, "process: \"%.64s\" could be %s; use an id", key, buffer_text(&ids));
    else
        error_set(error, ERROR_NOT_FOUND, "process: none has the id, pid or name \"%.64s\"", key);
    return NULL;
}
