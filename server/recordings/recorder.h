/*
 * The thread that writes one session to files. The session's log is its queue: the drain fills that as for any session,
 * and never waits for the disk. The caller holds the state lock; where nothing else is said, on the loop's thread.
 */
#ifndef SERVER_RECORDINGS_RECORDER_H
#define SERVER_RECORDINGS_RECORDER_H

#include "server/sessions/session.h"

struct member;

/* Whether one more may start. */
bool recorders_have_room(struct error *error);

/* Sets `session->recorder` and `session->recording`. Start it once the processes that exist have joined. */
void recorder_create(struct session *session);
void recorder_start(struct recorder *recorder);

/* Whether its first file is open, or it has failed. session_look_again is called when that changes. */
bool recorder_has_begun(const struct recorder *recorder);

/* Any thread. A member's code goes into the files, whatever the session takes. */
void recorder_follow(struct member *member);
void recorder_unfollow(struct member *member);

/*
 * After the last member has left: has it write what is left, unless the session is deleted, and close. Then it clears
 * `session->recorder`, and calls session_look_again.
 */
void recorder_finish(struct recorder *recorder);

/* Any thread. The bytes of the log that it has yet to take. */
uint64_t recorder_backlog(const struct recorder *recorder);

/* Any thread. Whether the session's writers would rather wait than lose events, and should wait now. */
bool recorder_holds_back(const struct recorder *recorder);

#endif
