/* The other sites whose pages may call the API. For the loop's thread. */
#ifndef SERVER_HTTP_CORS_H
#define SERVER_HTTP_CORS_H

#include "server/http/request.h"

#define HOST_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789.-_:[]"

bool cors_check(const text_list *given, struct error *error);

/* Keeps the pointers. */
void cors_configure(const text_list *given);

/* Whether the request's Origin is on the list. */
bool cors_allows(const struct request *request);

/* Replies, and returns true, if it is a listed site's preflight. A browser sends no token with one. */
bool cors_answer_preflight(struct request *request, const char *method);

/* Once the request has its reply. */
void cors_add_headers(struct request *request);

#endif
