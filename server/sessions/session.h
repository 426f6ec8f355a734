/* Sessions and their lives. For the loop's thread, holding the state lock. */
#ifndef SERVER_SESSIONS_SESSION_H
#define SERVER_SESSIONS_SESSION_H

#include "server/base/loop.h"
#include "server/filters/advice.h"
#include "server/sessions/followers.h"
#include "server/sessions/log.h"
#include "server/sessions/spec.h"

/* While starting and stopping, a session waits for its processes' agents, and takes their events. */
enum session_phase {
    SESSION_STARTING,
    SESSION_RUNNING,
    SESSION_STOPPING,
    SESSION_STOPPED,
};

/* Ids of processes. */
typedef ARRAY_OF(struct id) id_list;

struct session {
    TAILQ_ENTRY(session) link;
    size_t references;
    struct id id;
    struct session_spec spec;
    enum session_phase phase; /* only the loop's thread changes it, so that thread may read it with no lock */
    const char *end_reason;
    bool deleted;
    uint64_t owner; /* the id of the read-only token that started it, or 0 */

    struct session_log log;
    uint64_t events;
    uint64_t lost;
    bool full;           /* it may not overwrite, so it takes no more and is about to stop */
    bool met_budget;     /* it holds less than `max_bytes` for lack of memory */
    size_t readers;      /* its streams */
    size_t open_readers; /* of every kind: downloads, queries and exports too */
    struct followers followers;

    /* Of a session in files. Its log then holds only what is on its way there. */
    const struct session_files *files;
    struct recording *recording;
    struct recorder *recorder; /* NULL once the last file is closed */
    bool is_closing;           /* its processes have left, and it waits for the recorder */
    bool has_files;
    bool cut_short;
    uint64_t dropped; /* records that never reached a file */
    char *error;      /* may be NULL */
    enum error_kind error_kind;
    struct {
        const char *kind; /* "snapshot", "upload" or NULL */
        struct id id;     /* of the session that it is a copy of; may be empty */
    } source;

    int64_t began; /* CLOCK_MONOTONIC; nothing older is taken */
    int64_t created_at;
    int64_t stopped_at;
    uint32_t rules_serial; /* of the rules that began this phase */
    int64_t deadline;      /* CLOCK_MONOTONIC, of this phase */
    struct watcher watcher;
    struct watcher lease; /* see lease.h */

    struct left_out left_out;
    uint64_t events_sifted;
    uint32_t entries_serial; /* changes when its entries do */
    warning_list warnings;
    uint64_t warnings_serial;

    uint64_t code_keywords; /* those of Ringside-Code that it takes */
    TAILQ_HEAD(, member) members;
    id_list joined_late;
    id_list unresponsive;
    id_list cut_off;
};

TAILQ_HEAD(session_list, session);

/* In the order of their creation. */
const struct session_list *sessions_all(void);

/* Takes over `spec`, also on failure. It is in force everywhere once its phase is past SESSION_STARTING. */
struct session *session_create(struct session_spec *spec, struct error *error);

/* Lists an empty session that has stopped, whatever the limit. The caller fills in the rest. */
struct session *session_create_stopped(struct id id);
bool sessions_have_room(struct error *error);
void sessions_sort_by_age(void);

/* For its recorder, when that has news. */
void session_look_again(struct session *session);

/* By id, then by name, where a running session wins over stopped ones. NULL if there is none, or more than one. */
struct session *session_find(const char *key, struct error *error);

/* Exchanges its entries with those of `change`. */
bool session_change_entries(struct session *session, struct session_spec *change, struct error *error);

/* Whether every agent has applied them. With `overdue` it is true, and the silent ones are listed. */
bool session_change_is_over(struct session *session, bool overdue);

/* Does nothing if it is stopping or stopped. */
void session_stop(struct session *session, const char *reason);

/* Stops it without waiting for agents. One that writes files has stopped only when they are closed. */
void session_stop_now(struct session *session, const char *reason);

/* Stops it, drops its records, and takes it off the list. */
void session_delete(struct session *session);

/* The same for a stopped session, but its files stay. */
void session_forget(struct session *session);

/* Takes in all that its processes have published up to now. */
void session_catch_up(struct session *session);

struct session *session_hold(struct session *session);
void session_release(struct session *session);

/* The rules of all sessions together have a serial, which changes when they do. */
uint32_t sessions_rules_serial(void);

#endif
