#include "server/recordings/recorded_process.h"

#include "server/base/limits.h"
#include "server/recordings/code_walk.h"
#include "server/recordings/format/code.h"

static struct process *kept;

struct process *recorded_process_load(struct recording *recording, struct origin *origin, int64_t doubt_from)
{
    struct code_rebuilder rebuilder = {0};
    struct code_walk walk;
    code_walk_begin(&walk, recording);
    while (rebuilder.bytes <= LIMIT_RECORDING_CODE_BYTES && code_walk_next(&walk, origin))
        code_rebuilder_add(&rebuilder, &walk.fetcher.body);
    code_walk_end(&walk);
    rebuilder.incomplete |= rebuilder.bytes > LIMIT_RECORDING_CODE_BYTES || recording_is_damaged(recording);

    struct process *process = allocate(sizeof *process);
    *process = (struct process){
        .references = 1,
        .id = origin->id,
        .pid = origin->pid,
        .name = copy_string(origin->name),
        .runtime = copy_string(origin->runtime),
        .state = PROCESS_EXITED,
        .origin = origin_hold(origin),
    };
    code_rebuilder_finish(&rebuilder, &process->code);
    if (doubt_from)
        code_map_begin_doubt(&process->code, doubt_from);
    return process;
}

struct process *recorded_process_find(const struct origin *origin)
{
    return kept && kept->origin == origin ? kept : NULL;
}

void recorded_process_keep(struct process *process)
{
    struct process *old = kept;
    kept = process ? process_hold(process) : NULL;
    process_release(old);
}
