/* Writers that a session asks to wait for room. They are served in the order in which they came. */
#ifndef AGENT_ROOM_QUEUE_H
#define AGENT_ROOM_QUEUE_H

#include "agent/lane.h"

/* As lane_make_room, but waits for as long as the event's enable word says. Safe in a signal handler. */
bool room_queue_wait(struct lane *lane, struct room_request request, const struct ringside_event *event);

#endif
