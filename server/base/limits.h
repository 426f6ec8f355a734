/*
 * Every limit of the server, as one table. Above each stands `what it bounds | what happens at it`, from which
 * limits.awk makes the rows that /v1/limits serves; a test holds docs/limits.md to those. Where an option can change a
 * limit this is its default, and the value in force is in limit_table.h. A memory_share is less under a small
 * budget.
 */
#ifndef SERVER_BASE_LIMITS_H
#define SERVER_BASE_LIMITS_H

#include "server/base/memory.h"

/* ---- Processes ---- */

/* Live processes with an agent | The agent is refused, and keeps trying. */
#define LIMIT_PROCESSES 2048
/* Attached processes | 429. */
#define LIMIT_ATTACHED_PROCESSES 512
/* Exited processes | The oldest is forgotten. Its events stay readable. */
#define LIMIT_EXITED_PROCESSES 256
/* The time since a process exited | It is forgotten. Its events stay readable. */
#define LIMIT_EXITED_AGE (3600 * SECOND)
/* Threads' names, for one process | Further threads have none. */
#define LIMIT_THREAD_NAMES 65536
/* Spans of one process that have begun and not ended | The oldest one's end has null `fields`. */
#define LIMIT_BEGUN_SPANS 65536
/* Their fields | The same. */
#define LIMIT_BEGUN_SPAN_BYTES memory_share(16 * MIB)
/* The wait for an agent's hello | It is dropped. */
#define LIMIT_HELLO_WAIT (5 * SECOND)
/* Hellos that a server with no room for a process awaits at once | The agent is refused, and keeps trying. */
#define LIMIT_HELLOS_WITHOUT_ROOM 64
/* The wait for an agent that makes no progress | The reply says `unresponsive` or `uncertain`. */
#define LIMIT_AGENT_WAIT (1 * SECOND)
/* The wait for a rundown that does | The reply says `uncertain`. */
#define LIMIT_RUNDOWN_WAIT (10 * SECOND)
/* Hosts' counters and gauges in `/metrics` | Those of the latest processes are left out, and counted. */
#define LIMIT_METRICS_HOST_SERIES 100000

/* ---- Clients ---- */

/* Connections of clients, and at most one for each 512 KiB of the memory budget | 429, and the connection is closed. */
#define LIMIT_CONNECTIONS 4096
/* Further connections, which are being refused | They wait to be accepted. */
#define LIMIT_REFUSED_CONNECTIONS 64
/* Requests of one token in a second | 429, with `Retry-After`. */
#define LIMIT_REQUEST_RATE 10000
/* The time for a request to arrive, from the connection's opening or its last reply | 408. */
#define LIMIT_REQUEST_TIME (60 * SECOND)
/* So much of a body adds a second to that time | 408. */
#define LIMIT_BODY_BYTES_A_SECOND (16 * KIB)
/* A connection on which nothing moves | It is closed. */
#define LIMIT_IDLE_CONNECTION (60 * SECOND)
/* A stream whose client takes nothing | It is cut off. */
#define LIMIT_STALLED_CLIENT (300 * SECOND)
/* A request's head | 431. */
#define LIMIT_CONNECTION_MEMORY (128 * KIB)
/* A request's body | 413. */
#define LIMIT_BODY_BYTES (64 * KIB)
/* The body of `resolve` | 413. */
#define LIMIT_RESOLVE_BODY_BYTES (64 * MIB)
/* Nesting of JSON | 400. */
#define LIMIT_JSON_DEPTH 16
/* A WebSocket frame from a client | The connection is closed with status 1009. */
#define LIMIT_FRAME_BYTES (64 * KIB)
/* Downloads and queries under way | 429. */
#define LIMIT_WORKING_REQUESTS 64
/* The wait at shutdown for streams, and for what is queued | They are cut off, and it is dropped. */
#define LIMIT_SHUTDOWN_WAIT (2 * SECOND)

/* ---- Access ---- */

/* A token | The server does not start, or keeps the tokens that it had. */
#define LIMIT_TOKEN_BYTES 512
/* Characters in its name | The same. */
#define LIMIT_TOKEN_NAME 64
/* Tokens in one file | The same. */
#define LIMIT_TOKENS 256
/* Sessions and live streams of one read-only token | 429. */
#define LIMIT_READ_ONLY_SESSIONS 32
/* The `max_bytes` of each | 403. */
#define LIMIT_READ_ONLY_SESSION_BYTES (64 * MIB)
/* Its `idle_timeout` | 403. */
#define LIMIT_READ_ONLY_IDLE_TIMEOUT (3600 * SECOND)
/* A file of certificates, or a key | The server does not start, or keeps those that it had. */
#define LIMIT_TLS_FILE_BYTES (1 * MIB)
/* TLS handshakes at once | The oldest is closed. */
#define LIMIT_TLS_HANDSHAKES 256
/* The time for one | It is closed. */
#define LIMIT_TLS_HANDSHAKE (10 * SECOND)
/* A certificate's subject in an audit line | It is cut. */
#define LIMIT_SUBJECT_BYTES 200
/* Audit lines a second about those who have no token | The rest are counted. */
#define LIMIT_AUDIT_REFUSALS 20
/* A message of the log | It is cut. */
#define LIMIT_LOG_MESSAGE_BYTES (1 * KIB)
/* Messages of one kind in 10 s | The rest are counted, and the last is written. */
#define LIMIT_LOG_REPEATS 50
/* Lines that wait for standard error; messages may take half | Further ones are dropped, and counted. */
#define LIMIT_LOG_QUEUE_BYTES (512 * KIB)
/* A config file | It is refused. */
#define LIMIT_CONFIG_BYTES (1 * MIB)
/* Its sections | The same. */
#define LIMIT_CONFIG_SECTIONS 1024
/* Keys in one section | The same. */
#define LIMIT_CONFIG_ENTRIES 512

/* ---- Sessions ---- */

/* Sessions, stopped ones and streams of `/v1/events` included | 429. */
#define LIMIT_SESSIONS 1024
/* Provider entries of one session | 400. Past 128 KiB of entries in all running sessions, 429. */
#define LIMIT_SESSION_PROVIDERS 64
/* The least `max_bytes` | 400. */
#define LIMIT_SESSION_MIN_BYTES (1 * KIB)
/* The most `max_bytes` in memory | 400. */
#define LIMIT_SESSION_MAX_BYTES (4 * GIB)
/* Rundowns held in one session | They count as lost. */
#define LIMIT_SESSION_RUNDOWN_BYTES (512 * MIB)
/* `duration` and `idle_timeout` | 400. */
#define LIMIT_SESSION_DURATION (365 * 24 * 3600 * SECOND)
/* Logs that snapshots and downloads keep from being overwritten | They may have a `gap`. */
#define LIMIT_PINNED_BYTES (5 * GIB)
/* Ids in each of a session's lists | Later ones are not listed. */
#define LIMIT_LISTED_PROCESSES 1024
/* `last` | 400. */
#define LIMIT_LAST_EVENTS 100000

/* ---- Filters and summaries ---- */

/* A filter | 400. */
#define LIMIT_FILTER_BYTES 4096
/* Its nesting | 400. */
#define LIMIT_FILTER_DEPTH 32
/* A pattern in it | 400. */
#define LIMIT_FILTER_PATTERN_BYTES 255
/* Open spans whose ends one rate limit keeps with their begins | An end may be left out, and is counted. */
#define LIMIT_RATE_LIMITED_SPANS 8192
/* Warnings of one session or query | Later ones are not given. */
#define LIMIT_WARNINGS 16
/* Event types that are looked through for those | No warning is given. */
#define LIMIT_ADVICE_SCHEMAS 65536
/* A summary's memory | 429. */
#define LIMIT_SUMMARY_BYTES memory_share(64 * MIB)
/* Its buckets | 400. */
#define LIMIT_SUMMARY_BUCKETS 100000
/* Its quantiles | 400. */
#define LIMIT_SUMMARY_QUANTILES 128
/* Its top values | 400. */
#define LIMIT_SUMMARY_TOP 1000
/* Values in one group with exact quantiles | They become estimates. */
#define LIMIT_EXACT_QUANTILE_VALUES 16384
/* Distinct values that one group counts | The counts become estimates. */
#define LIMIT_TOP_VALUES_COUNTED 2048
/* A top value | It is counted whole, and shown `truncated`. */
#define LIMIT_TOP_TEXT_BYTES 256

/* ---- Triggers ---- */

/* Triggers | 429. */
#define LIMIT_TRIGGERS 256
/* A trigger's name, which leaves room for a number in its sessions' names | 400. */
#define LIMIT_TRIGGER_NAME_BYTES 200
/* Its actions | 400. */
#define LIMIT_TRIGGER_ACTIONS 8
/* Its `max_fires` | 400. */
#define LIMIT_TRIGGER_FIRES 1000000000
/* Its firings that are remembered, or unfinished | The oldest is forgotten; more are `suppressed`. */
#define LIMIT_TRIGGER_FIRINGS 64
/* The event in a firing | The firing has its `cause`, and no `event`. */
#define LIMIT_TRIGGER_EVENT_BYTES (4 * KIB)

/* ---- Generated code ---- */

/* Code heaps of one process | Later ones are left out, and lookups are `uncertain`. */
#define LIMIT_HEAPS 65536
/* Memory for its loaded ranges | The same. */
#define LIMIT_LIVE_CODE_BYTES (2 * GIB)
/* Memory for its unloaded ranges, about 300,000 | The oldest is forgotten, and the horizon moves. */
#define LIMIT_CODE_HISTORY_BYTES memory_share(64 * MIB)
/* A jitdump | 429. */
#define LIMIT_JITDUMP_BYTES memory_share(1 * GIB)
/* Addresses in one `resolve` | 400. */
#define LIMIT_RESOLVE_ADDRESSES 1000000
/* Symbols in a page | 400. */
#define LIMIT_SYMBOL_PAGE 100000
/* Methods in a PGO reply | 400. */
#define LIMIT_PGO_METHODS 100000
/* Its size | 400. */
#define LIMIT_PGO_REPLY_BYTES memory_share(64 * MIB)
/* Likely values of one histogram in it | The rarest are left out. */
#define LIMIT_PGO_LIKELY 32

/* ---- Native code ---- */

/* Executable mappings of one process | Its modules are no longer followed, and lookups are `uncertain`. */
#define LIMIT_NATIVE_MODULES 4096
/* Its unloaded modules that are remembered | Older times are `uncertain`. */
#define LIMIT_NATIVE_UNLOADED_MODULES 1024
/* Open files of all processes, and at most a quarter of the descriptors | Null `name`, with a `warning`. */
#define LIMIT_NATIVE_FILES 8192
/* A name or a path | It is cut. */
#define LIMIT_NATIVE_NAME_BYTES (16 * KIB)
/* Native symbols in one reply | 400. */
#define LIMIT_NATIVE_REPLY_BYTES memory_share(512 * MIB)
/* Files that the symbolizer keeps parsed | The least recently used is read again when needed. */
#define LIMIT_SYMBOLIZER_FILES 128
/* Its memory | The file is tried without its DWARF, and then given up with a `warning`. */
#define LIMIT_SYMBOLIZER_BYTES (4 * GIB)
/* Its time for 2,048 addresses | The same. */
#define LIMIT_SYMBOLIZER_WAIT (60 * SECOND)
/* Its time with no lookup | It ends, until the next. */
#define LIMIT_SYMBOLIZER_IDLE (60 * SECOND)

/* ---- Sampling and profiles ---- */

/* `frequency` | 400. */
#define LIMIT_SAMPLER_FREQUENCY 10000
/* Profiles and `stacks` requests at once | 429. */
#define LIMIT_SAMPLERS 512
/* Those of one process | 429. */
#define LIMIT_PROCESS_SAMPLERS 8
/* The wait for an agent to begin sampling | The server tries from outside. */
#define LIMIT_SAMPLER_START_WAIT (5 * SECOND)
/* The wait for running threads to give their stacks | The reply has none for them. */
#define LIMIT_STACKS_WAIT (1 * SECOND)
/* Frames in a stack | It is marked as truncated. */
#define LIMIT_STACK_FRAMES 512
/* Perf events of all profiles, and at most a quarter of the descriptors | Signals take over. */
#define LIMIT_PERF_EVENTS 8192
/* The rings of one profile, or 512 KiB for each processor | Samples count as `lost`. */
#define LIMIT_PERF_RING_BYTES memory_share(32 * MIB)
/* The stacks that one process's sessions refer to |
 * The oldest quarter is forgotten: its samples count as `lost`, and its events have an empty, truncated stack. */
#define LIMIT_STACK_STORE_BYTES memory_share(128 * MIB)
/* The stacks of a recording, in memory | Later ones are as if forgotten. */
#define LIMIT_RECORDED_STACK_BYTES memory_share(1 * GIB)
/* Stacks that wait for their names, in one batch | Further samples count as `lost`. */
#define LIMIT_UNNAMED_STACK_BYTES memory_share(32 * MIB)
/* The frames that one record is given with | The outer ones are left out, and it is `stack_truncated`. */
#define LIMIT_STACK_TEXT_BYTES (1 * MIB)
/* The wait for a runtime to report code that was seen running | The frame has no name. */
#define LIMIT_LATE_CODE_WAIT (1 * SECOND)
/* The distinct stacks of one profile | Further samples count as `lost`. */
#define LIMIT_PROFILE_BYTES memory_share(256 * MIB)
/* A profile in the format asked for | 400. */
#define LIMIT_PROFILE_REPLY_BYTES memory_share(512 * MIB)
/* The least `seconds` | 400. */
#define LIMIT_PROFILE_MIN_DURATION (10 * MILLISECOND)
/* The most `seconds` | 400. */
#define LIMIT_PROFILE_MAX_DURATION (3600 * SECOND)
/* Pushes to Pyroscope | 429. */
#define LIMIT_PUSHES 16
/* The labels of one | 400. */
#define LIMIT_PUSH_LABELS 16
/* Its least `interval` | 400. */
#define LIMIT_PUSH_MIN_INTERVAL (100 * MILLISECOND)
/* Its most `interval` | 400. */
#define LIMIT_PUSH_MAX_INTERVAL (600 * SECOND)

/* ---- .NET ---- */

/* Sessions that take one process's events | Later ones are `cut_off`. */
#define LIMIT_DOTNET_SESSIONS 16
/* The buffer in the process, for each | Events are dropped, and counted. */
#define LIMIT_DOTNET_BUFFER_BYTES (64 * MIB)
/* The buffer in the relay, for each | If the server takes nothing for 1 s, the session is `cut_off` until it does. */
#define LIMIT_DOTNET_RELAY_BYTES (32 * MIB)
/* Code changes that wait their turn | Lookups are `uncertain`. */
#define LIMIT_DOTNET_QUEUE_BYTES memory_share(256 * MIB)
/* Kinds of event of one process | Events of later kinds count as lost. */
#define LIMIT_DOTNET_EVENT_TYPES 4096
/* Its modules | Code of later ones has no module. */
#define LIMIT_DOTNET_MODULES 65536

/* ---- Recordings ---- */

/* All recordings in the data folder | 507. */
#define LIMIT_QUOTA (10 * GIB)
/* Sessions that write files | 429. */
#define LIMIT_RECORDERS 64
/* Snapshots under way | 429. */
#define LIMIT_SNAPSHOTS 16
/* Uploads under way | 429. */
#define LIMIT_UPLOADS 16
/* An upload | 413. */
#define LIMIT_UPLOAD_BYTES (16 * GIB)
/* Records that wait for the disk, and as much of code | They are `dropped`, and leave a `gap`. */
#define LIMIT_RECORDER_BACKLOG_BYTES memory_share(256 * MIB)
/* The same, in a session with a `wait` | Its processes are not drained, so their writers wait. */
#define LIMIT_RECORDER_HOLD_BACK_BYTES memory_share(64 * MIB)
/* What requests may drain into such a session all the same | Records are `dropped`, and leave a `gap`. */
#define LIMIT_RECORDER_WAITING_BACKLOG_BYTES (2 * GIB)
/* The least `max_bytes` of a session in files | 400. */
#define LIMIT_RECORDING_MIN_BYTES (16 * KIB)
/* The most | 400. */
#define LIMIT_RECORDING_MAX_BYTES (1024 * GIB)
/* The least `rotate_bytes` | 400. */
#define LIMIT_RECORDING_FILE_MIN_BYTES (2 * KIB)
/* Files of one session | As at `max_bytes`. */
#define LIMIT_RECORDING_FILES 4096
/* Blocks that are read of a recording; a session writes half as many |
 * The rest is listed as damage; as at `max_bytes`. */
#define LIMIT_RECORDING_BLOCKS (8 * MIB)
/* The summary in a file | It is not read. */
#define LIMIT_RECORDING_SUMMARY_BYTES (1 * MIB)
/* Memory for a recording's processes, types and thread names | The rest is listed as damage. */
#define LIMIT_RECORDING_DEFINITION_BYTES memory_share(256 * MIB)
/* Memory to look at one process's code in it | Answers are `uncertain`. */
#define LIMIT_RECORDING_CODE_BYTES memory_share(1 * GIB)
/* Entries in `damage` | Further damage is still a `gap`. */
#define LIMIT_LISTED_DAMAGE 100

/* ---- Exports ---- */

/* Spans that an export waits for the end of |
 * The oldest begin becomes an instant marked `ringside.begin`. Its end is still drawn whole. */
#define LIMIT_EXPORT_OPEN_SPANS 65536
/* Their memory | The same. */
#define LIMIT_EXPORT_OPEN_SPAN_BYTES memory_share(16 * MIB)
/* Activities that it follows | The one that has been still the longest loses its next arrow. */
#define LIMIT_EXPORT_ACTIVITIES 65536
/* Threads in a trace | Later ones share their process's track, marked `ringside.tid`. */
#define LIMIT_EXPORT_THREADS 16384
/* Event types whose layout a stream of text remembers | They are worked out again. */
#define LIMIT_EXPORT_TYPES 16384
/* Records read on each side of the selected time | Spans that reach in from further out are not seen. */
#define LIMIT_EXPORT_MARGIN_RECORDS 2000000
/* Columns for fields | The rest go in `other_fields`. */
#define LIMIT_CSV_FIELD_COLUMNS 256
/* A timeline's `width` | 400. */
#define LIMIT_TIMELINE_WIDTH 16384
/* Its boxes | `pixel_ns` doubles. */
#define LIMIT_TIMELINE_BOXES 100000
/* Their depth | Deeper spans share the last level. */
#define LIMIT_TIMELINE_DEPTH 64
/* OTLP exports | The oldest finished one is forgotten; with none, 429. */
#define LIMIT_OTLP_EXPORTS 64
/* `batch_size` | 400. */
#define LIMIT_OTLP_BATCH_ITEMS 65536
/* A batch, before compression | The item that reaches it is the last. */
#define LIMIT_OTLP_BATCH_BYTES (1 * MIB)

/* ---- Posts to other servers ---- */

/* Posts queued for one collector or webhook | They are dropped, and counted. */
#define LIMIT_OUTBOUND_POSTS 1024
/* Their size | The same. */
#define LIMIT_OUTBOUND_QUEUE_BYTES (64 * MIB)
/* The size of all queues | The same. */
#define LIMIT_OUTBOUND_BYTES memory_share(256 * MIB)
/* The time for one attempt | It is tried again. */
#define LIMIT_OUTBOUND_ATTEMPT (10 * SECOND)
/* The time for all attempts | The post is dropped, and counted. */
#define LIMIT_OUTBOUND_RETRY (300 * SECOND)
/* A URL | 400. */
#define LIMIT_OUTBOUND_URL_BYTES (4 * KIB)
/* Headers | 400. */
#define LIMIT_OUTBOUND_HEADERS 32
/* One header | 400. */
#define LIMIT_OUTBOUND_HEADER_BYTES (8 * KIB)
/* An answer | The rest is not looked at. */
#define LIMIT_OUTBOUND_REPLY_BYTES (64 * KIB)

/* ---- Collections and replay ---- */

/* Collections in a server | 429. */
#define LIMIT_COLLECTIONS 64
/* Those that run | 429. */
#define LIMIT_RUNNING_COLLECTIONS 16
/* A collection's `max_bytes` | 400. */
#define LIMIT_COLLECTION_BYTES (64 * GIB)
/* Its `max_contexts` | 400. */
#define LIMIT_COLLECTION_CONTEXTS (UINT64_C(1) << 40)
/* Compilations in one block of its file | A new block begins. */
#define LIMIT_COLLECTION_BLOCK_CONTEXTS 65536
/* Compilations in progress, in the collector | One is dropped, and that thread's later ones are ignored. */
#define LIMIT_COLLECTION_HELD_BYTES memory_share(1 * GIB)
/* The wait for them when it stops | They are not waited for. */
#define LIMIT_COLLECTION_GRACE (1 * SECOND)
/* Failures in a summary | `collection list --outcome` has them all. */
#define LIMIT_COLLECTION_NOTED_FAILURES 100
/* Side files that a reader keeps | They are read again. */
#define LIMIT_COLLECTION_FILE_CACHE (32 * MIB)
/* Workers | An error. */
#define LIMIT_REPLAY_WORKERS 1024
/* `--repeat` | An error. */
#define LIMIT_REPLAY_REPEATS 1000
/* One compilation's replay, unless `--timeout` is given | Its worker is ended, and it is reported. */
#define LIMIT_REPLAY_TIMEOUT (60 * SECOND)
/* Findings of each verdict in a report | The largest changes stay, and the rest count as `unlisted`. */
#define LIMIT_REPLAY_FINDINGS ((size_t)100000)
/* Instructions that are disassembled | The listing says that it was cut. */
#define LIMIT_LISTING_ROWS 200000
/* Rows shown side by side | The same. */
#define LIMIT_LISTING_SHOWN_ROWS 120
/* Instructions within which two listings are lined up | They are shown as different. */
#define LIMIT_LISTING_WINDOW 512

#endif
