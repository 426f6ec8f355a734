/* A recording that a client sends, which goes to the disk as it arrives. For the loop's thread, with no lock. */
#ifndef SERVER_RECORDINGS_UPLOAD_H
#define SERVER_RECORDINGS_UPLOAD_H

#include "server/sessions/session.h"

struct upload;

/* `expected_bytes` is 0 if it is not known. `on_progress` is called whenever the disk has caught up. NULL on error. */
struct upload *upload_begin(uint64_t expected_bytes, void (*on_progress)(void *context), void *context,
                            struct error *error);

/* False if the client should wait for `on_progress`; the bytes are taken all the same. */
bool upload_add(struct upload *upload, const void *bytes, size_t size);

/* All has arrived. A change is announced when it is over. */
void upload_end(struct upload *upload);

bool upload_is_over(const struct upload *upload);

/* Once it is over: the new session, which the upload holds; or NULL, and why. */
struct session *upload_result(const struct upload *upload, struct error *error);

/* Before it is over nothing of it is kept, unless its last part is being written: then it may yet become a session. */
void upload_release(struct upload *upload);

#endif
