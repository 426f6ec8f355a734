/* A server with no sockets and no threads, for targets whose input ends up in a session. */
#ifndef TESTS_FUZZ_SUPPORT_SESSIONS_H
#define TESTS_FUZZ_SUPPORT_SESSIONS_H

#include "server/sessions/intake.h"
#include "server/sessions/session.h"
#include "tests/fuzz/support/fuzz.h"

void fuzz_server_open(void);

/* Forgets every session and process. The caller does not hold the lock, here and below. */
void fuzz_server_clear(void);

struct session *fuzz_session_start(const char *body);

/* NULL if the file is refused. It must stay open while the session is read. */
struct session *fuzz_session_load(const struct fuzz_file *file, bool thorough);

/* With the lock: a process that the caller itself feeds, and must have exit. */
struct process *fuzz_process_admit(void);

/*
 * Stops the session, and gives its events as NDJSON, which it checks. It also reads it in one other way, by `choice`:
 * an export, a summary or a profile.
 */
#define FUZZ_READINGS 9
void fuzz_session_read(struct session *session, size_t choice, struct buffer *events);

/* With the lock: checks the map's rules, and the files for perf that are made of it. */
void fuzz_check_code(struct code_map *map);

#endif
