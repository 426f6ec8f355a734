#include "server/http/routes.h"

#include "server/base/limits.h"
#include "server/http/access.h"
#include "server/http/reply.h"

#define STRING "{\"type\":\"string\"}"
#define INTEGER "{\"type\":\"integer\",\"minimum\":0}"
#define BOOLEAN "{\"type\":\"boolean\"}"
#define SCHEMA(name) "{\"$ref\":\"#/components/schemas/" name "\"}"
#define QUERY(...) ((const struct query_parameter *const[]){__VA_ARGS__, NULL})

/* clang-format off */
static const struct query_parameter
    at = {"at", SCHEMA("Time"), "Look at this moment instead of now.", false},
    limit = {"limit", INTEGER, "Symbols in a page: 10,000 unless given, at most 100,000.", false},
    after_page = {"after", STRING, "The `next` of the page before.", false},
    after_seq = {"after", INTEGER, "Begin past this `seq`.", false},
    follow_symbols = {"follow", BOOLEAN, "Stream `Ringside-Code` records as NDJSON, as the WebSocket does.", false},
    follow_events = {"follow", BOOLEAN, "`false` ends with what has been written by now.", false},
    stubs = {"stubs", SCHEMA("Stubs"), "Whether single stubs are given, or only their blocks.", false},
    process = {"process", STRING, "An id, pid or name. Default: all.", false},
    provider = {"provider", STRING, "A name, with `*` and `?` as wildcards. Repeat it for more. Default: all.", true},
    level = {"level", SCHEMA("Level"), "The most detailed level to take. Default: all.", false},
    keywords = {"keywords", STRING, "A mask such as `0x11`. Default: all.", false},
    rundown = {"rundown", SCHEMA("Rundown"), "When to list generated code. Default: `both`.", false},
    duration = {"duration", STRING, "End after this long, such as `30s`.", false};

const struct route routes[] = {
    {"GET", "/", handle_page, .flags = ROUTE_PUBLIC | ROUTE_PAGE},
    {"GET", "/app.js", handle_script, .flags = ROUTE_PUBLIC | ROUTE_PAGE},
    {"GET", "/style.css", handle_style, .flags = ROUTE_PUBLIC | ROUTE_PAGE},

    {"GET", "/healthz", handle_health, .operation = "getHealth",
        .summary = "Whether the server is alive.",
        .reply_schema = "Health", .flags = ROUTE_PUBLIC},
    {"GET", "/openapi.json", handle_openapi, .operation = "getOpenApi",
        .summary = "This document.", .reply_media = MEDIA_JSON},
    {"GET", "/v1/server", handle_server, .operation = "getServer",
        .summary = "The server's version, and where agents find it.",
        .reply_schema = "Server"},
    {"POST", "/v1/login", handle_login, .operation = "login",
        .summary = "Trade the token, in the body or in Authorization, for a cookie.",
        .body_schema = "Login", .status = 204, .flags = ROUTE_PUBLIC},

    {"GET", "/v1/processes", handle_processes, .operation = "listProcesses",
        .summary = "Live processes, and those that exited last.",
        .reply_schema = "Processes"},
    {"POST", "/v1/processes", handle_attach, .operation = "attachProcess",
        .summary = "Adopt a running process that has no agent. One that is attached already gives 200.",
        .body_schema = "AttachRequest", .reply_schema = "Process", .status = 201},
    {"GET", "/v1/processes/{process}", handle_process, .operation = "getProcess",
        .summary = "One process.", .reply_schema = "Process"},
    {"POST", "/v1/processes/{process}/resume", handle_resume, .operation = "resumeProcess",
        .summary = "Let a process that RINGSIDE_SUSPEND holds go on.", .reply_schema = "Process"},
    {"GET", "/v1/processes/{process}/providers", handle_providers, .operation = "listProviders",
        .summary = "The schemas of its events.",
        .reply_schema = "Providers"},

    {"GET", "/v1/processes/{process}/heaps", handle_heaps, .operation = "listHeaps",
        .summary = "Its code heaps, with the used bytes that no range names.", .reply_schema = "Heaps"},
    {"POST", "/v1/processes/{process}/rundown", handle_rundown, .operation = "requestRundown",
        .summary = "Enumerate its code now, into every session that takes it.", .reply_schema = "RundownResult"},
    {"GET", "/v1/processes/{process}/symbols", handle_symbols, .operation = "listSymbols",
        .summary = "Its generated code by address. As a WebSocket: a rundown, and then each change.",
        .query = QUERY(&at, &limit, &after_page, &stubs, &follow_symbols),
        .reply_schema = "Symbols", .flags = ROUTE_STREAM},
    {"POST", "/v1/processes/{process}/symbols/resolve", handle_resolve, .operation = "resolveAddresses",
        .summary = "The innermost range at each of many addresses.", .query = QUERY(&at),
        .body_schema = "ResolveRequest", .reply_schema = "ResolveResult", .body_limit = LIMIT_RESOLVE_BODY_BYTES},
    {"GET", "/v1/processes/{process}/symbols/{address}", handle_symbol, .operation = "resolveAddress",
        .summary = "The innermost range at an address.", .query = QUERY(&at), .reply_schema = "ResolvedSymbol"},
    {"GET", "/v1/processes/{process}/perfmap", handle_perf_map, .operation = "getPerfMap",
        .summary = "Its generated code as a perf map.",
        .query = QUERY(&at, &stubs), .reply_media = MEDIA_TEXT},
    {"GET", "/v1/processes/{process}/jitdump", handle_jitdump, .operation = "getJitdump",
        .summary = "Its generated code, past and present, as a jitdump for `perf inject --jit`.",
        .reply_media = MEDIA_BINARY},

    {"POST", "/v1/sessions", handle_create_session, .operation = "createSession",
        .summary = "Start a session. It answers once the matching agents have enabled it.",
        .body_schema = "SessionRequest", .reply_schema = "Session", .status = 201},
    {"GET", "/v1/sessions", handle_sessions, .operation = "listSessions",
        .summary = "Running and stopped sessions.",
        .reply_schema = "Sessions"},
    {"GET", "/v1/sessions/{session}", handle_session, .operation = "getSession",
        .summary = "One session.", .reply_schema = "Session"},
    {"DELETE", "/v1/sessions/{session}", handle_delete_session, .operation = "deleteSession",
        .summary = "Stop a session and discard it.",
        .status = 204},
    {"POST", "/v1/sessions/{session}/stop", handle_stop_session, .operation = "stopSession",
        .summary = "Stop a session, and keep its records. Stopping it again changes nothing.", .reply_schema = "Session"},
    {"GET", "/v1/sessions/{session}/events", handle_session_events, .operation = "readSession",
        .summary = "Its records, following until it stops. Also as a WebSocket.",
        .query = QUERY(&after_seq, &follow_events),
        .reply_schema = "Record", .reply_media = MEDIA_NDJSON, .flags = ROUTE_STREAM},
    {"GET", "/v1/events", handle_events, .operation = "streamEvents",
        .summary = "A session that lasts as long as the request. Also as a WebSocket.",
        .query = QUERY(&process, &provider, &level, &keywords, &rundown, &stubs, &duration),
        .reply_schema = "Record", .reply_media = MEDIA_NDJSON, .flags = ROUTE_STREAM},
};
/* clang-format on */

const size_t route_count = COUNT_OF(routes);
