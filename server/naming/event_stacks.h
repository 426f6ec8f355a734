/* The stacks that agents put on events. The caller holds the state lock. */
#ifndef SERVER_NAMING_EVENT_STACKS_H
#define SERVER_NAMING_EVENT_STACKS_H

#include "proto/record_parts.h"
#include "server/processes/process.h"

/* The number of the record's stack, for its context; 0 if there is no room. `time` is the time of day. */
uint32_t event_stack_intern(struct process *process, const struct record_parts *parts, int64_t time);

#endif
