/* The API, as one table. It drives the router and yields /openapi.json. */
#ifndef SERVER_HTTP_ROUTES_H
#define SERVER_HTTP_ROUTES_H

#include "server/http/request.h"

enum route_flag {
    ROUTE_PUBLIC = 1 << 0,    /* needs no token */
    ROUTE_PAGE = 1 << 1,      /* may be reached from another site's link, and ignores its query */
    ROUTE_STREAM = 1 << 2,    /* may be upgraded to a WebSocket */
    ROUTE_MAY_EXIST = 1 << 7, /* gives 200 in place of 201 if what it would make is there already */
};

/* What a route does, which decides whether a read-only token may use it, and whether it leaves an audit line. */
enum route_access {
    ROUTE_ADMIN,       /* admins, audited: it changes something, or gives out a host's code or a compiler's inputs */
    ROUTE_READS,       /* any token */
    ROUTE_READS_URLS,  /* admins: it shows where the server calls out to, and a URL's path may be a secret */
    ROUTE_OBSERVES,    /* any token, audited: a host works for it, but only while the request lasts */
    ROUTE_OWN_SESSION, /* any token, audited; a read-only one only for short-lived sessions of its own */
};

struct query_parameter {
    const char *name;
    const char *schema; /* JSON */
    const char *description;
    bool repeatable;
};

/* One form that a reply may take. */
struct reply_form {
    const char *media_type;
    const char *schema; /* of the body, or of each line of NDJSON; may be NULL */
};

struct route {
    const char *method;
    const char *path; /* a part in braces matches any one part */
    request_step *handle;
    const char *operation; /* NULL keeps it out of the OpenAPI document */
    const char *summary;
    const struct query_parameter *const *query; /* ends in NULL */
    const char *body_schema;                    /* these two name schemas in schemas/ */
    const char *reply_schema;
    const char *reply_media;                /* NULL: JSON if there is a `reply_schema`, else nothing */
    const struct reply_form *other_replies; /* that a parameter may choose; ends in one of zeros */
    unsigned status;                        /* 0: 200 */
    unsigned flags;
    enum route_access access;
    size_t body_limit; /* 0: LIMIT_BODY_BYTES */
    /* Takes the body as it arrives, in place of `request->body`. It is called with NULL first, and then may refuse. */
    void (*receive)(struct request *request, const char *bytes, size_t size);
};

extern const struct route routes[];
extern const size_t route_count;

/* handlers/dashboard.c */
request_step handle_page, handle_script, handle_style;

/* handlers/site.c */
request_step handle_health, handle_server, handle_limits;

/* handlers/operations.c */
request_step handle_readiness, handle_metrics;

/* handlers/openapi.c */
request_step handle_openapi;

/* handlers/processes.c */
request_step handle_processes, handle_process, handle_resume, handle_providers;

/* handlers/counters.c */
request_step handle_counters;

/* handlers/threads.c */
request_step handle_process_threads, handle_session_threads;

/* handlers/stacks.c */
request_step handle_stacks;

/* handlers/attach.c */
request_step handle_attach;

/* handlers/code.c */
request_step handle_heaps, handle_rundown, handle_perf_map, handle_jitdump;

/* handlers/pgo.c */
request_step handle_pgo, handle_pgo_profile;

/* handlers/symbols.c */
request_step handle_symbols;

/* handlers/resolve.c */
request_step handle_symbol, handle_resolve;

/* handlers/profiles.c */
request_step handle_profile, handle_pprof, handle_session_profile;

/* handlers/pushes.c */
request_step handle_create_push, handle_pushes, handle_push, handle_delete_push, handle_discovery;

/* handlers/sessions.c */
request_step handle_create_session, handle_sessions, handle_session, handle_stop_session, handle_delete_session;

/* handlers/exports.c */
request_step handle_create_export, handle_exports, handle_export, handle_delete_export;

/* handlers/downloads.c */
request_step handle_trace, handle_timeline;
/* handlers/triggers.c */
request_step handle_create_trigger, handle_triggers, handle_trigger, handle_delete_trigger;

/* handlers/queries.c */
request_step handle_summary, handle_session_providers;

/* handlers/change_session.c */
request_step handle_change_session;

/* handlers/collections.c */
request_step handle_create_collection, handle_collections, handle_collection, handle_stop_collection,
    handle_delete_collection, handle_collection_file;
/* handlers/recordings.c */
request_step handle_snapshot, handle_upload, handle_session_symbols, handle_session_symbol, handle_session_resolve;
void receive_upload(struct request *request, const char *bytes, size_t size);

/* handlers/streams.c */
request_step handle_session_events, handle_events, handle_symbol_stream;

#endif
