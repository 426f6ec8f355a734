#include "server/sessions/session.h"

#include <malloc.h>

#include "proto/control.h"
#include "server/base/clock.h"
#include "server/base/limit_table.h"
#include "server/sessions/entries.h"
#include "server/sessions/files.h"
#include "server/sessions/lease.h"
#include "server/sessions/member.h"
#include "server/sessions/phases.h"

/* So much freed memory is worth handing back to the system. */
#define TRIM_BYTES (4 * MIB)

/* With less of the budget left, a session would be full as soon as it began. */
#define FIRST_ROOM_BYTES (2 * MIB)

static struct session_list sessions = TAILQ_HEAD_INITIALIZER(sessions);
static const struct session_files *new_files;

void sessions_use_files(const struct session_files *files)
{
    new_files = files;
}

const struct session_list *sessions_all(void)
{
    return &sessions;
}

static size_t rule_bytes(const struct session_spec *spec)
{
    size_t bytes = 0;
    for (size_t i = 0; i < spec->rules.count; i++)
        bytes += rule_size(&spec->rules.items[i]);
    return bytes;
}

/* `replaced` is NULL, or the session whose place it would take. */
static bool has_room_for(const struct session_spec *spec, const struct session *replaced, struct error *error)
{
    size_t count = 1, bytes = sizeof(struct message) + rule_bytes(spec);
    const struct session *session;
    TAILQ_FOREACH (session, &sessions, link) {
        count += session != replaced;
        bytes += session != replaced && session->phase <= SESSION_RUNNING ? rule_bytes(&session->spec) : 0;
    }
    if (!replaced && count > limits.sessions) {
        refusal_count(REFUSAL_SESSIONS);
        return fail(error, ERROR_LIMIT,
                    "there are %zu sessions already, stopped ones included; delete one, or raise --max-sessions",
                    count - 1);
    }
    return bytes <= MESSAGE_MAX_BYTES ||
           fail(error, ERROR_LIMIT, "providers: the entries of all running sessions would take more than %zu bytes",
                MESSAGE_MAX_BYTES);
}

/* The log of any other is only a queue. */
static bool has_memory_for(const struct session_spec *spec, struct error *error)
{
    bool keeps_history = spec->store == STORE_MEMORY && !spec->transient;
    return memory_admit(keeps_history ? MEMORY_HISTORY : MEMORY_WORK, FIRST_ROOM_BYTES, "a new session", error);
}

static bool takes_from(const struct session_spec *spec, const struct process *process)
{
    if (!spec->process)
        return process->feed != NULL;
    return process->feed ? process_answers_to(process, spec->process) : strcmp(process->id.text, spec->process) == 0;
}

static uint64_t code_keywords_of(const struct session_spec *spec)
{
    uint64_t keywords = 0;
    for (uint64_t keyword = KEYWORD_JIT; keyword <= KEYWORD_PRECOMPILED; keyword <<= 1)
        keywords |= session_spec_takes(spec, CODE_PROVIDER, RINGSIDE_LEVEL_INFO, keyword) ? keyword : 0;
    return keywords;
}

bool sessions_have_room(struct error *error)
{
    return has_room_for(&(struct session_spec){0}, NULL, error);
}

static struct session *list_new(struct id id, const struct session_spec *spec)
{
    struct session *session = allocate(sizeof *session);
    *session = (struct session){
        .references = 1,
        .id = id,
        .spec = *spec,
        .began = time_now(CLOCK_MONOTONIC),
        .created_at = clock_wall_now(),
        .code_keywords = code_keywords_of(spec),
    };
    TAILQ_INIT(&session->members);
    session_log_init(&session->log, spec->max_bytes, spec->when_full == WHEN_FULL_OVERWRITE);
    TAILQ_INSERT_TAIL(&sessions, session, link);
    return session;
}

struct session *session_create_stopped(struct id id)
{
    struct session *session = list_new(id, &(struct session_spec){0});
    session->phase = SESSION_STOPPED;
    session->stopped_at = session->created_at;
    return session;
}

void sessions_sort_by_age(void)
{
    for (struct session *session = TAILQ_FIRST(&sessions), *next; session; session = next) {
        next = TAILQ_NEXT(session, link);
        struct session *younger = TAILQ_FIRST(&sessions);
        while (younger != session && younger->created_at <= session->created_at)
            younger = TAILQ_NEXT(younger, link);
        if (younger == session)
            continue;
        TAILQ_REMOVE(&sessions, session, link);
        TAILQ_INSERT_BEFORE(younger, session, link);
    }
}

struct session *session_create(struct session_spec *spec, struct error *error)
{
    if (!has_room_for(spec, NULL, error) || !has_memory_for(spec, error) ||
        (spec->store == STORE_FILE && !new_files->have_room(error))) {
        session_spec_clear(spec);
        return NULL;
    }
    struct session *session = list_new(id_next('s'), spec);
    if (spec->store == STORE_FILE) {
        session->files = new_files;
        session->files->create(session);
    }
    struct process *process;
    TAILQ_FOREACH (process, processes_all(), link)
        if (takes_from(spec, process))
            member_join_at_start(session, process);
    if (session->recorder)
        session->files->start(session->recorder);
    session_begin(session);
    session_renew_lease(session);
    return session;
}

/* 0 if it does not answer to `key`; else the higher, the better. */
static int rank(const struct session *session, const char *key)
{
    if (session->spec.tap)
        return 0;
    if (strcmp(session->id.text, key) == 0)
        return 4;
    /* Else a read-only token could take the name that a trigger or an admin's script uses. */
    if (session->owner)
        return 0;
    bool is_named = session->spec.name && strcasecmp(session->spec.name, key) == 0;
    return is_named ? 1 + (session->phase < SESSION_STOPPED) + (session->phase < SESSION_STOPPING) : 0;
}

struct session *session_find(const char *key, struct error *error)
{
    struct session *session, *best = NULL, *rival = NULL;
    TAILQ_FOREACH (session, &sessions, link) {
        int lead = rank(session, key) - (best ? rank(best, key) : 0);
        rival = lead > 0 ? NULL : lead == 0 && best ? session : rival;
        best = lead > 0 ? session : best;
    }
    if (rival)
        error_set(error, ERROR_CONFLICT, "session: \"%.64s\" is the name of both %s and %s; use an id", key,
                  best->id.text, rival->id.text);
    else if (!best)
        error_set(error, ERROR_NOT_FOUND, "session: none has the id or name \"%.64s\"", key);
    return rival ? NULL : best;
}

bool session_change_entries(struct session *session, struct session_spec *change, struct error *error)
{
    if (session->phase > SESSION_RUNNING)
        return fail(error, ERROR_CONFLICT, "session: it has stopped, so its providers cannot change");
    if (!has_room_for(change, session, error))
        return false;
    session_catch_up(session);
    uint64_t code_before = session->code_keywords;
    entries_swap(&session->spec, change);
    session->code_keywords = code_keywords_of(&session->spec);
    session->entries_serial++;
    session->warnings_serial = 0;
    warnings_clear(&session->warnings);
    struct member *member;
    TAILQ_FOREACH (member, &session->members, in_session)
        member_forget_entries(member);
    TAILQ_FOREACH (member, &session->members, in_session)
        if (session->code_keywords & ~code_before)
            member_renew_start_rundown(member);
    session_send_rules(session);
    return true;
}

void session_delete(struct session *session)
{
    session->deleted = true;
    session_abandon(session);
    /* A recorder sees to that itself, when it has closed its file. */
    if (session->has_files && !session->recorder)
        session->files->remove(session);
    session_forget(session);
}

void session_forget(struct session *session)
{
    bool worth_trimming = session->log.bytes + session->log.rundown_bytes >= TRIM_BYTES;
    session_log_discard(&session->log);
    if (worth_trimming)
        malloc_trim(0);
    TAILQ_REMOVE(&sessions, session, link);
    session->deleted = true;
    watcher_stop(&session->lease);
    session_release(session);
    loop_announce_change();
}

struct session *session_hold(struct session *session)
{
    session->references++;
    return session;
}

void session_release(struct session *session)
{
    if (!session || --session->references > 0)
        return;
    watcher_stop(&session->followers.lookout);
    session_log_destroy(&session->log);
    if (session->recording)
        session->files->release(session->recording);
    free(session->error);
    session_spec_clear(&session->spec);
    warnings_clear(&session->warnings);
    free(session->joined_late.items);
    free(session->unresponsive.items);
    free(session->cut_off.items);
    free(session);
}
