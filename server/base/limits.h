/* Every limit of the server. docs/limits.md says what happens at each. */
#ifndef SERVER_BASE_LIMITS_H
#define SERVER_BASE_LIMITS_H

#include "proto/basics.h"

#define LIMIT_PROCESSES 2048
#define LIMIT_EXITED_PROCESSES 256
#define LIMIT_HELLO_WAIT (5 * SECOND)
#define LIMIT_AGENT_WAIT (1 * SECOND) /* for an agent that makes no progress */
#define LIMIT_RUNDOWN_WAIT (10 * SECOND)

#define LIMIT_HEAPS 65536
#define LIMIT_LIVE_CODE_BYTES (2 * GIB) /* of the server's memory, for one process */
#define LIMIT_CODE_HISTORY_BYTES (64 * MIB)
#define LIMIT_JITDUMP_BYTES (1 * GIB)

#define LIMIT_NATIVE_MODULES 4096          /* executable mappings of files, in one process */
#define LIMIT_NATIVE_UNLOADED_MODULES 1024 /* remembered, for one process */
#define LIMIT_NATIVE_FILES 8192 /* held open for all processes, and at most a quarter of the server's descriptors */
#define LIMIT_NATIVE_NAME_BYTES (16 * KIB)
#define LIMIT_NATIVE_REPLY_BYTES (512 * MIB) /* of native symbols, for one request */
#define LIMIT_SYMBOLIZER_FILES 128           /* kept parsed */
#define LIMIT_SYMBOLIZER_BYTES (4 * GIB)
#define LIMIT_SYMBOLIZER_WAIT (60 * SECOND) /* for one reply */
#define LIMIT_SYMBOLIZER_IDLE (60 * SECOND)

#define LIMIT_ATTACHED_PROCESSES 512
#define LIMIT_DOTNET_SESSIONS 16             /* that take .NET events from one process */
#define LIMIT_DOTNET_BUFFER_BYTES (64 * MIB) /* in the process, for each EventPipe session */
#define LIMIT_DOTNET_RELAY_BYTES (32 * MIB)  /* in the relay, for each */
#define LIMIT_DOTNET_QUEUE_BYTES (256 * MIB) /* of code changes that wait their turn */
#define LIMIT_DOTNET_EVENT_TYPES 4096
#define LIMIT_DOTNET_MODULES 65536

#define LIMIT_SESSIONS 1024
#define LIMIT_SESSION_PROVIDERS 64
#define LIMIT_SESSION_MIN_BYTES (1 * KIB)
#define LIMIT_SESSION_MAX_BYTES (4 * GIB)
#define LIMIT_SESSION_RUNDOWN_BYTES (512 * MIB)
#define LIMIT_SESSION_DURATION (365 * 24 * 3600 * SECOND)
#define LIMIT_LISTED_PROCESSES 1024 /* in each of a session's lists */

#define LIMIT_CONNECTIONS 4096
#define LIMIT_CONNECTION_MEMORY (128 * KIB) /* holds the request's head */
#define LIMIT_IDLE_CONNECTION (60 * SECOND)
#define LIMIT_STALLED_CLIENT (300 * SECOND)
#define LIMIT_BODY_BYTES (64 * KIB)
#define LIMIT_RESOLVE_BODY_BYTES (64 * MIB)
#define LIMIT_RESOLVE_ADDRESSES 1000000
#define LIMIT_SYMBOL_PAGE 100000
#define LIMIT_TOKEN_BYTES 512
#define LIMIT_SHUTDOWN_WAIT (2 * SECOND)

#endif
