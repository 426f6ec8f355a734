/* Sessions and their lives. For the loop's thread, holding the state lock. */
#ifndef SERVER_SESSIONS_SESSION_H
#define SERVER_SESSIONS_SESSION_H

#include "server/base/loop.h"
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

    struct session_log log;
    uint64_t events;
    uint64_t lost;
    bool full; /* it may not overwrite, so it takes no more and is about to stop */
    size_t readers;

    int64_t began; /* CLOCK_MONOTONIC; nothing older is taken */
    int64_t created_at;
    int64_t stopped_at;
    uint32_t rules_serial; /* of the rules that began this phase */
    int64_t deadline;      /* CLOCK_MONOTONIC, of this phase */
    struct watcher watcher;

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

struct session *session_find(const char *id, struct error *error);

/* Does nothing if it is stopping or stopped. */
void session_stop(struct session *session, const char *reason);

/* Stops it without waiting for agents. */
void session_stop_now(struct session *session, const char *reason);

/* Stops it, drops its records, and takes it off the list. */
void session_delete(struct session *session);

/* Takes in all that its processes have published up to now. */
void session_catch_up(struct session *session);

struct session *session_hold(struct session *session);
void session_release(struct session *session);

/* The rules of all sessions together have a serial, which changes when they do. */
uint32_t sessions_rules_serial(void);

#endif
