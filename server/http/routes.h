/* The API, as one table. It drives the router and yields /openapi.json. */
#ifndef SERVER_HTTP_ROUTES_H
#define SERVER_HTTP_ROUTES_H

#include "server/http/request.h"

enum route_flag {
    ROUTE_PUBLIC = 1 << 0, /* needs no token */
    ROUTE_PAGE = 1 << 1,   /* may be reached from another site's link, and ignores its query */
    ROUTE_STREAM = 1 << 2, /* may be upgraded to a WebSocket */
};

struct query_parameter {
    const char *name;
    const char *schema; /* JSON */
    const char *description;
    bool repeatable;
};

struct route {
    const char *method;
    const char *path; /* a part in braces matches any one part */
    request_step *handle;
    const char *operation; /* NULL keeps it out of the OpenAPI document */
    const char *summary;
    const struct query_parameter *const *query; /* ends in NULL */
    const char *body_schema;                    /* these two name schemas in schemas.json */
    const char *reply_schema;
    const char *reply_media; /* NULL: JSON if there is a `reply_schema`, else nothing */
    unsigned status;         /* 0: 200 */
    unsigned flags;
    size_t body_limit; /* 0: LIMIT_BODY_BYTES */
};

extern const struct route routes[];
extern const size_t route_count;

/* handlers/site.c */
request_step handle_page, handle_script, handle_style, handle_health, handle_server;

/* handlers/openapi.c */
request_step handle_openapi;

/* handlers/processes.c */
request_step handle_processes, handle_process, handle_resume, handle_providers;

/* handlers/attach.c */
request_step handle_attach;

/* handlers/code.c */
request_step handle_heaps, handle_rundown, handle_perf_map, handle_jitdump;

/* handlers/symbols.c */
request_step handle_symbols;

/* handlers/resolve.c */
request_step handle_symbol, handle_resolve;

/* handlers/sessions.c */
request_step handle_create_session, handle_sessions, handle_session, handle_stop_session, handle_delete_session;

/* handlers/streams.c */
request_step handle_session_events, handle_events, handle_symbol_stream;

#endif
