/* A request's line in the audit trail. For the loop's thread. */
#ifndef SERVER_HTTP_REQUEST_AUDIT_H
#define SERVER_HTTP_REQUEST_AUDIT_H

#include "server/http/request.h"

/* Call it before the reply is sent, and when the request ends. It writes one line at most, and none for a mere read. */
void request_audit(struct request *request);

/* It has been cut off, since its token is gone. */
void request_audit_withdrawal(const struct request *request);

#endif
