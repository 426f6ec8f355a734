/* Which log gives way when logs may grow no more. The caller holds the state lock. */
#ifndef SERVER_SESSIONS_LOG_BUDGET_H
#define SERVER_SESSIONS_LOG_BUDGET_H

#include "server/sessions/log.h"

/* For a session's log that needs a block of that size. False if it must do without, and so is full. */
bool log_budget_make_room(struct session_log *log, size_t bytes, bool of_rundown);

#endif
