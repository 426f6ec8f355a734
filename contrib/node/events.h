/* The provider Ringside-Node: garbage collections and workers. Call on the isolate's own thread. */
#ifndef NODE_ADAPTER_EVENTS_H
#define NODE_ADAPTER_EVENTS_H

#include <stdint.h>

#include "v8.h"

/* `worker` is Node's threadId, which is 0 for the main thread. */
void events_watch(struct v8_isolate *isolate, uint32_t worker);
void events_unwatch(struct v8_isolate *isolate);

#endif
