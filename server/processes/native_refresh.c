#include "server/processes/native_refresh.h"

#include "server/base/limits.h"

static bool has_reached(uint32_t serial, uint32_t goal)
{
    return (int32_t)(serial - goal) >= 0;
}

static void ask(struct process *process)
{
    struct native_map *map = &process->native;
    map->asked++;
    map->ask_again = false;
    map->progress_at = time_now(CLOCK_MONOTONIC);
    if (!process->feed || !map->ask || !map->ask(process))
        map->answered = map->asked;
}

struct native_refresh native_refresh_begin(struct process *process)
{
    struct native_map *map = &process->native;
    /* It died during its first report. What did arrive is true, and the rest stays uncertain. */
    if (!process->feed && map->latest.ended == 0) {
        struct module_report report = {.began = process->exited_at, .ended = process->exited_at};
        native_map_end_report(map, MODULES_LISTED, &report);
    }
    struct native_refresh refresh = {map->asked + 1, time_now(CLOCK_MONOTONIC)};
    /* The answer may have been lost to a full socket, so a silent agent is asked again. */
    if (map->answered == map->asked || refresh.began - map->progress_at > LIMIT_AGENT_WAIT)
        ask(process);
    else
        map->ask_again = true;
    return refresh;
}

bool native_refresh_is_over(const struct native_refresh *refresh, const struct process *process)
{
    int64_t now = time_now(CLOCK_MONOTONIC);
    return !process->feed || has_reached(process->native.answered, refresh->serial) ||
           now - MAX(refresh->began, process->native.progress_at) > LIMIT_AGENT_WAIT ||
           now - refresh->began > LIMIT_RUNDOWN_WAIT;
}

/* A feed that follows neither an agent nor /proc has no native code to be in doubt of. */
bool native_refresh_succeeded(const struct native_refresh *refresh, const struct process *process)
{
    const struct native_map *map = &process->native;
    return !map->ask || map->latest.last || has_reached(map->succeeded, refresh->serial);
}

void native_follow_agent(struct process *process, bool (*ask_agent)(struct process *process),
                         void (*check)(struct process *process))
{
    process->native.check = check;
    process->native.ask = ask_agent;
    if (process->native.answered != process->native.asked)
        ask(process);
}

void native_check(struct process *process)
{
    struct native_map *map = &process->native;
    if (!process->feed || map->checking)
        return;
    map->checking = map->check != NULL;
    if (map->check)
        map->check(process);
    else
        native_refresh_begin(process);
}

static void take_end(struct process *process, const struct modules_end *end)
{
    struct native_map *map = &process->native;
    if (map->overflowed)
        process_warn(process, "it has more than %d native modules, so they are not followed", LIMIT_NATIVE_MODULES);
    bool taken = native_map_end_report(map, end->outcome, &end->report);
    map->checking = false;
    if (end->message.serial != map->asked || map->answered == map->asked)
        return;
    map->answered = map->asked;
    if (taken)
        map->succeeded = map->asked;
    if (map->ask_again)
        ask(process);
}

bool native_take_message(struct process *process, struct message *message, size_t size, struct descriptors *descriptors)
{
    switch (message->type) {
    case MESSAGE_MODULES_BEGIN:
        native_map_begin_report(&process->native, descriptors_take(descriptors, 0));
        break;
    case MESSAGE_MAPPING:
        if (size <= offsetof(struct mapping_message, mapping.path) || size > sizeof(struct mapping_message))
            return false;
        ((char *)message)[size - 1] = '\0';
        native_map_add(&process->native, &((struct mapping_message *)message)->mapping,
                       descriptors_take(descriptors, 0));
        break;
    case MESSAGE_MODULES_END:
        if (size < sizeof(struct modules_end))
            return false;
        take_end(process, (const struct modules_end *)message);
        break;
    default:
        return true;
    }
    process->native.progress_at = time_now(CLOCK_MONOTONIC);
    return true;
}
