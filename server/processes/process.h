/* The processes that the server knows, live and exited. The caller holds the state lock. */
#ifndef SERVER_PROCESSES_PROCESS_H
#define SERVER_PROCESSES_PROCESS_H

#include <sys/queue.h>

#include "server/base/error.h"
#include "server/native/map.h"
#include "server/processes/event_type.h"
#include "server/symbols/code_map.h"

enum process_state {
    PROCESS_SUSPENDED,
    PROCESS_RUNNING,
    PROCESS_EXITED,
};

struct process;
struct jitdump_file;
struct descriptors;

/* Where a live process's data comes from, such as its agent. It delivers through sessions/intake.h. None may block. */
struct process_feed {
    /* Delivers all that the process has published up to now. */
    void (*catch_up)(struct process *process);
    /* Passes on intake_write_rules, and calls intake_rules_applied when they hold. */
    void (*send_rules)(struct process *process);
    /* Has all code reported again, ending in a CODE_RUNDOWN_END with the serial `rundowns.asked`. */
    void (*request_rundown)(struct process *process);
    /* The rest may be NULL. */
    void (*resume)(struct process *process);
    /* Has the code bytes filled in, and then sets `copies_done` to `copies_asked`. */
    bool (*copy_code)(struct process *process, const struct jitdump_file *file);
    /* Has the names of its threads brought up to date. */
    void (*name_threads)(struct process *process);
    /* Sends a control message, if there is an agent and its socket has room. */
    bool (*tell_agent)(struct process *process, const void *message, size_t size,
                       const struct descriptors *descriptors);
};

/* A second source of one process's data, which has its say before intake acts on these three. */
struct process_supplement {
    void (*note_rules_applied)(struct process *process, bool in_time);
    /* Returns whether its own share of the code is whole. */
    bool (*prepare_rundown_end)(struct process *process);
    /* The agent is gone. It reads what is left, takes itself away, and calls intake_exit. */
    void (*take_over_exit)(struct process *process, const char *error);
};

/* Of a perf map that the process writes. */
struct perf_map_progress {
    bool found;
    uint64_t lines;
    uint64_t unreadable_lines;
    bool unfinished_line;
};

/* A counter or a gauge, as of the feed's last catch_up. The type's role says which member has its value. */
struct process_counter {
    struct event_type *type;
    union {
        uint64_t total;
        double level;
    };
    bool was_read;
};

struct process_identity {
    uint32_t pid;
    const char *name;
    const char *runtime;
    const char *agent_version; /* NULL if there is no agent */
};

struct process {
    TAILQ_ENTRY(process) link;
    TAILQ_ENTRY(process) among_exited;
    size_t references;
    struct id id;
    uint32_t pid;
    pid_t outer_pid; /* as the server sees it; 0 if it cannot */
    char *name;
    char *runtime;
    char *agent_version;
    char *warnings; /* a line each; may be NULL */
    char *error;    /* why the server cut it off, or NULL */
    enum process_state state;
    bool outlived_its_agent; /* as it does when it calls exec */
    bool is_succeeded;       /* the same pid has gone on under a later id */
    int64_t connected_at;
    int64_t exited_at;
    size_t buffer_bytes;
    size_t buffer_peak_bytes;
    int64_t buffer_peak_at; /* CLOCK_MONOTONIC */
    struct origin *origin;

    const struct process_feed *feed; /* NULL once it has exited */
    void *feed_context;
    struct process_supplement *supplement; /* may be NULL */
    struct perf_map_progress perf_map;

    ARRAY_OF(struct event_type *) types;         /* by number; some of the first are NULL */
    ARRAY_OF(struct event_type *) outside_types; /* those that no agent numbered */
    ARRAY_OF(struct process_counter) counters;   /* by column */
    struct code_map code;
    struct native_map native;
    struct pgo_region *pgo;          /* may be NULL */
    struct stack_namer *stack_namer; /* only while stacks arrive */
    struct audience *audience;       /* the sessions that take from it */

    /* Rundowns are numbered, and one runs at a time. Number 0 is the one that a feed begins with. */
    struct {
        uint32_t wanted;
        uint32_t asked;
        bool running;
        int64_t progress_at; /* CLOCK_MONOTONIC */
    } rundowns;
    uint32_t copies_asked;
    uint32_t copies_done;

    uint64_t events;
    uint64_t lost;
    uint64_t orphaned;    /* written, or lost, for a server before this one */
    uint64_t undecodable; /* among `events` */
};

TAILQ_HEAD(process_list, process);

/* In the order in which they connected. */
const struct process_list *processes_all(void);

/* Of all since the server started, forgotten ones too. */
struct process_totals {
    uint64_t events;
    uint64_t lost;
};

struct process_totals processes_totals(void);

/* Changes when a process or a type of event is added. Never 0. Needs no lock. */
uint64_t processes_serial(void);

/* Lists a new process. Feeds call intake_admit instead. */
struct process *process_create(const struct process_identity *identity, const struct process_feed *feed, void *context);

/* Takes it off the list, and drops the list's reference. */
void process_unlist(struct process *process);

struct process *process_hold(struct process *process);
void process_release(struct process *process);

/* By id, then pid, then name; a live process wins over exited ones. NULL if there is none, or more than one. */
struct process *process_find(const char *key, struct error *error);

/* Whether `key` is its id, pid or name. */
bool process_answers_to(const struct process *process, const char *key);

/* Those that process_find could not choose between: returns the next after `previous`, or the first. */
struct process *process_next_candidate(const char *key, const struct process *previous);

/* Gives the schema the next type number, and returns that. */
uint32_t process_add_type(struct process *process, const struct schema *schema);

struct event_type *process_add_outside_type(struct process *process, const struct schema *schema);

/* The buffer is emptied every millisecond, so only its recent peak says how near it is to losing events. */
void process_note_buffer_use(struct process *process, size_t bytes, int64_t now);

PRINTF_LIKE(2) void process_warn(struct process *process, const char *format, ...);

#endif
