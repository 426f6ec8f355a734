/* Answering a request. Each call is the request's one reply. For the loop's thread. */
#ifndef SERVER_HTTP_REPLY_H
#define SERVER_HTTP_REPLY_H

#include "server/http/request.h"

#define MEDIA_JSON "application/json"
#define MEDIA_NDJSON "application/x-ndjson"
#define MEDIA_PROBLEM "application/problem+json"
#define MEDIA_TEXT "text/plain; charset=utf-8"
#define MEDIA_BINARY "application/octet-stream"

/* Takes the response. `media_type` may be NULL. */
void reply_with(struct request *request, unsigned status, const char *media_type, struct MHD_Response *response);

/* These take the buffer's bytes, and leave it empty. */
void reply_buffer(struct request *request, unsigned status, const char *media_type, struct buffer *body);
void reply_json(struct request *request, unsigned status, struct buffer *json);

/* `text` is not copied. */
void reply_constant(struct request *request, const char *media_type, const char *text);

void reply_empty(struct request *request);

/* After any of the others. The value must be the server's own text. A reply that was refused for its size gets none. */
void reply_add_header(struct request *request, const char *name, const char *value);

/* The same for a header that is not about the body, which such a refusal needs too. */
void reply_add_general_header(struct request *request, const char *name, const char *value);

/* An RFC 9457 problem document. */
PRINTF_LIKE(3) void reply_problem(struct request *request, unsigned status, const char *format, ...);

/* The same for `request->error`. */
void reply_error(struct request *request);
unsigned status_of_error(const struct error *error);

/* For a problem with members of its own: begin, add them, and finish. */
void problem_begin(struct buffer *json, unsigned status, const char *detail);
void problem_finish(struct request *request, unsigned status, struct buffer *json);

/* 200 with a body of unknown length. `read` is given the request. */
void reply_chunked(struct request *request, const char *media_type, MHD_ContentReaderCallback read);

/* Sends `request->stream`, as NDJSON or, if the client asked for that, over a WebSocket. */
void reply_stream(struct request *request);

#endif
