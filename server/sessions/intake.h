/*
 * Where a feed delivers what a process does, to its code map and to the sessions that take it. The caller holds the
 * state lock, and calls loop_announce_change after a batch. Times are the server's CLOCK_MONOTONIC.
 */
#ifndef SERVER_SESSIONS_INTAKE_H
#define SERVER_SESSIONS_INTAKE_H

#include "server/base/buffer.h"
#include "server/processes/process.h"

/*
 * Lists a process, and makes it part of the sessions that match it. Its code is in doubt until the feed's first
 * rundown ends. `kept_rules` is NULL, or the serial of the rules that it has followed from its first instruction.
 */
struct process *intake_admit(const struct process_identity *identity, const struct process_feed *feed, void *context,
                             const uint32_t *kept_rules);

/* For the loop's thread, after the last delivery. `error` is NULL, or why the process was cut off. It may be freed. */
void intake_exit(struct process *process, const char *error);

/* `observer` hears of each process that is admitted, and of each that exits, on the loop's thread. */
void intake_observe_processes(void (*observer)(struct process *process));

/* Forgets every process. All have exited. */
void intake_close(void);

/* Takes an exited process out of its sessions and off the list. */
void intake_forget(struct process *process);

/* Appends the rules of the process's sessions, as rule.h writes them, and returns their serial. */
uint32_t intake_write_rules(const struct process *process, struct buffer *rules);

/* `in_time`: if these are its first rules, it wrote no event before them. */
void intake_rules_applied(struct process *process, uint32_t serial, bool in_time);

bool intake_has_sessions(const struct process *process);

/* Whether it should not be drained now: a session with a `wait` is behind with its files, so its writers must wait. */
bool intake_holds_back(const struct process *process);

struct intake_event {
    int64_t time;
    const void *payload; /* may be shared with the process */
    uint32_t size;
    uint32_t tid;
    const struct record_context *context; /* NULL if it has none */
};

/* Events of types that the process has, laid out as a log holds them. So their times are times of day. */
struct intake_batch {
    const uint8_t *bytes;
    size_t size;
    size_t count;
    const uint32_t *numbers; /* of their types, each once */
    size_t type_count;
    int64_t earliest; /* no time is outside these two */
    int64_t latest;
    int64_t last_time;
    int64_t wall_offset; /* clock_wall_offset() */
    bool has_stacks;
};

/* Returns where the next batch will probably go, for prefetching only; or 0. */
uintptr_t intake_batch(struct process *process, const struct intake_batch *batch);

/* The `last_time` of its last batch. */
int64_t intake_last_time(const struct process *process);

/* One event, which has no context, as a batch of its own. */
void intake_one(struct process *process, uint32_t number, const struct intake_event *event);

/* `type` may be TYPE_CODE_CHANGE. `tid` is 0 where it is not known. */
void intake_loss(struct process *process, uint32_t type, uint32_t tid, uint64_t count);

/*
 * As code_map_apply. For CODE_RUNDOWN_END, `since` is not used, and `whole` says that no change was lost since the
 * rundown began. A feed that loses changes calls code_refresh_note_loss.
 */
struct intake_code {
    struct code_change change;
    const struct code_description *description;
    int64_t time;
    int64_t since;
    bool whole;
    bool is_late;
};

bool intake_code(struct process *process, const struct intake_code *code, int64_t wall_offset);

/* Gives a rundown, with the phase "request", to each of the process's sessions that takes code. */
void intake_requested_rundown(struct process *process, bool fresh);

#endif
