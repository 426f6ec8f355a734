/* A collection's pause as a span, from the two events of the runtime's that bound it. The caller holds the state lock.
 */
#ifndef SERVER_ATTACH_DOTNET_PAUSES_H
#define SERVER_ATTACH_DOTNET_PAUSES_H

#include "server/sessions/direct_intake.h"

/* One for each session. All zeros at first. */
struct dotnet_pause {
    struct log_pen pen;
    uint64_t span; /* 0: none is open */
    int64_t began;
    uint32_t payload[2];
};

/* For each event that the session is given. Most are none of its business. */
void dotnet_pause_observe(struct dotnet_pause *pause, struct process *process, struct session *session,
                          const struct event_type *type, const struct intake_event *event);

#endif
