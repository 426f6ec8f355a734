/* Whether the server has room for a request: by connections, by its token's rate and by memory. For the loop's thread.
 */
#ifndef SERVER_HTTP_ADMISSION_H
#define SERVER_HTTP_ADMISSION_H

#include "server/http/request.h"

/* Once its route and token are known. It replies only to refuse. */
bool admission_check_head(struct request *request);

/* Adds to `request->body` or, if memory is short, drops it all. */
void admission_keep_body(struct request *request, const char *bytes, size_t size);

/* Once the body is there. It replies only to refuse. */
bool admission_check_body(struct request *request);

/* For a reply that is made or growing, and would be held for as long as its client takes. It replies only to refuse. */
bool admission_check_reply(struct request *request, size_t bytes);

#endif
