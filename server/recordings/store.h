/*
 * The server's folder of recordings: one folder in it for each, named by the session's id. One server at a time has it,
 * and all that is in it counts against one quota. Where nothing else is said, any thread may call these.
 */
#ifndef SERVER_RECORDINGS_STORE_H
#define SERVER_RECORDINGS_STORE_H

#include "server/base/error.h"
#include "server/base/ids.h"

/* A recording's first file says how it came to be. Those of a session's own are numbered. */
#define SNAPSHOT_FILE "snapshot.ringside"
#define UPLOAD_FILE "upload.ringside"
#define PARTIAL_UPLOAD_FILE "upload.partial"

/*
 * Before the loop runs: takes the folder, and lists its recordings as sessions. If it cannot, the server does without,
 * and store_check says why. `data_dir` may be NULL.
 */
void store_open(const char *data_dir);

/* A smaller one deletes nothing. */
void store_set_quota(uint64_t bytes);

/* For the loop's thread, when the server begins to shut down. */
void store_refuse_new(void);

/* For the loop's thread, after the loop has stopped: waits until every file is closed. */
void store_finish_work(void);

/* For the loop's thread: whether a new recording of that many bytes may begin. */
bool store_check(uint64_t bytes, struct error *error);

/* Whether the quota has room for that many more. */
bool store_has_room(uint64_t bytes, struct error *error);
void store_count(int64_t bytes);
uint64_t store_used_bytes(void);
uint64_t store_quota_bytes(void);

/* The caller frees it. With a NULL `file` it is the folder's. */
char *store_path(const struct id *id, const char *file);

/* These two wait for the disk. */
void store_remove_file(const char *path);
void store_remove_folder(const struct id *id);

#endif
