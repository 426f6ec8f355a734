/* What is likely wrong with what a session was asked to take, or to give. For the loop's thread, holding the state
 * lock. */
#ifndef SERVER_SESSIONS_WARNINGS_H
#define SERVER_SESSIONS_WARNINGS_H

#include "server/sessions/session.h"

/* As of the processes that it has now; a stopped session keeps its last. Quick when nothing has changed. */
const warning_list *session_warnings(struct session *session);

/* To wait for a process is no mistake, unless one of almost that name is running. `key` may be NULL. */
void advise_on_process(warning_list *warnings, const char *key);

/* About a filter and a field that a reader asks for; either may be NULL. */
void session_advise_on_query(warning_list *warnings, const struct session *session, const struct filter *filter,
                             const char *field);

#endif
