/*
 * The audit trail: lines of the log that hold a JSON object. No credential may be put into one, nor text of a request
 * that has not been recognised, which may be a credential in the wrong place. For the loop's thread.
 */
#ifndef SERVER_AUDIT_AUDIT_H
#define SERVER_AUDIT_AUDIT_H

#include <sys/socket.h>

#include "server/json/writer.h"

/* Begin, add members, and finish, which frees the buffer. */
void audit_begin(struct buffer *json, const char *action, const char *outcome);
void audit_finish(struct buffer *json);

/*
 * For what a stranger can cause at will. False past LIMIT_AUDIT_REFUSALS in a second: then nothing is begun, and one
 * line soon says how many were left out.
 */
bool audit_begin_refusal(struct buffer *json, const char *action);

/* The member `peer`: "HOST:PORT", or "uid N, pid N" for a Unix socket. */
void audit_add_peer(struct buffer *json, int socket, const struct sockaddr *address);

void audit_close(void);

#endif
