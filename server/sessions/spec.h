/* What a session was asked to take, and how to keep it. */
#ifndef SERVER_SESSIONS_SPEC_H
#define SERVER_SESSIONS_SPEC_H

#include "proto/rule.h"
#include "server/base/allocate.h"
#include "server/json/reader.h"
#include "server/sampling/options.h"
#include "server/sessions/gate.h"

enum store {
    STORE_MEMORY,
    STORE_FILE,
};

enum when_full {
    WHEN_FULL_OVERWRITE,
    WHEN_FULL_STOP,
};

/* A set of two flags. */
enum rundown_choice {
    RUNDOWN_NONE = 0,
    RUNDOWN_AT_START = 1,
    RUNDOWN_AT_END = 2,
    RUNDOWN_BOTH = 3,
};

enum stubs_choice {
    STUBS_BLOCKS,
    STUBS_INDIVIDUAL,
};

struct intake_event;

/* Takes a session's events in place of its log, on whichever thread delivers them, under the state lock. */
struct session_tap {
    void (*take)(struct session_tap *tap, struct event_type *type, const struct intake_event *events, size_t count);
};

struct session_spec {
    char *name;                  /* a label; may be NULL */
    char *process;               /* an id, pid or name; NULL: all */
    ARRAY_OF(struct rule) rules; /* never empty; it owns their patterns */
    ARRAY_OF(struct gate) gates; /* one for each rule */
    bool gated;                  /* some gate is not open, or there is a tap */
    struct session_tap *tap;     /* a session with one is the server's own, and clients do not see it */
    int store;
    uint64_t max_bytes;
    uint64_t rotate_bytes; /* these two are for files */
    int64_t rotate_after;  /* 0: never */
    int when_full;
    int64_t wait;
    int64_t duration;     /* 0: until it is stopped */
    int64_t idle_timeout; /* 0: it stays until it is deleted */
    int rundown;
    int stubs;
    bool stacks; /* its events carry their writers' stacks */
    struct profile_options profile;
    bool transient;         /* it has one reader, and ends when that one leaves */
    bool ends_with_process; /* `process` is an id, and the session stops when that process has exited */
};

/* Of a body. It ends in NULL. */
extern const char *const session_keys[];

/* On failure there is nothing to clear. */
bool session_spec_parse(struct session_spec *spec, const cJSON *body, struct error *error);
void session_spec_clear(struct session_spec *spec);

/* Writes its members into an object that has been begun. */
void session_spec_write(struct buffer *json, const struct session_spec *spec);

bool session_spec_takes(const struct session_spec *spec, const char *provider, enum ringside_level level,
                        uint64_t keywords);

/* For requests that give one of these on its own. */
bool parse_stubs_choice(const char *field, const char *text, int *stubs, struct error *error);
bool parse_level(const char *field, const char *text, unsigned *level, struct error *error);
bool parse_keywords(const char *field, const char *text, uint64_t *keywords, struct error *error);

#endif
