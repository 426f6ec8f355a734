/* What handlers of several routes do alike. Those that return false have replied. They take the state lock. */
#ifndef SERVER_HTTP_HANDLERS_COMMON_H
#define SERVER_HTTP_HANDLERS_COMMON_H

#include "server/base/state_lock.h"
#include "server/http/reply.h"
#include "server/http/routes.h"
#include "server/json/writer.h"
#include "server/sessions/selection.h"

/* Sets `request->process` or `request->session` from the path, unless the process is set already. */
bool bind_process(struct request *request);
bool bind_session(struct request *request);

/* Describes `request->process`. */
void reply_process_as(struct request *request, unsigned status);

/* Sorts them, and lists each once. */
void reply_providers(struct request *request, const struct schema **schemas, size_t count);

/* Describes `request->session`. */
void reply_session(struct request *request, unsigned status);

/* Describes `request->session` with a 201. */
void reply_created_session(struct request *request);

/* Takes over `spec`, and sets `request->session` to a new session. */
bool start_session(struct request *request, struct session_spec *spec);

/* The `at` parameter, or TIME_LATEST. */
bool query_time(struct request *request, int64_t *time);

/* The parameters `from`, `to`, `filter` and `after`, as far as the route takes them. The caller clears it. */
bool query_selection(struct request *request, struct selection *selection);

/* The `stubs` parameter; `*with_stubs` is left as it is if there is none. */
bool query_stubs(struct request *request, bool *with_stubs);

/* Binds the process, and calls `answer` once its code map is as fresh as it will get. `answer` may wait in its turn. */
void when_code_is_fresh(struct request *request, bool insist_on_rundown, request_step *answer);

/* With the lock, in `answer`: whether the code map may be wrong about that time, or lack what it has forgotten. */
bool code_is_uncertain(const struct request *request, int64_t time);

#endif
