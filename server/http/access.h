/* Who may ask: the token, and the checks that keep other web sites out. For the loop's thread. */
#ifndef SERVER_HTTP_ACCESS_H
#define SERVER_HTTP_ACCESS_H

#include "server/http/listen.h"
#include "server/http/request.h"

struct access_policy {
    bool needs_token;
    const struct http_listener *listener; /* on loopback Host is checked, which defeats DNS rebinding */
    const char *const *allowed_hosts;
    size_t allowed_host_count;
};

/* Keeps the pointers. */
void access_configure(const struct access_policy *given);

/* Each replies, and returns false, if the request may not go on. */
bool access_check_site(struct request *request, bool is_page);
bool access_check_token(struct request *request); /* sets `request->token` */

/* Cuts off each request whose token no longer has the role that it had. */
void access_end_withdrawn(void);

/* POST /v1/login. */
void handle_login(struct request *request);

/* "localhost", a name under it, or a loopback address, with no brackets. */
bool host_is_loopback(const char *host);

#endif
