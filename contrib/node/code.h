/* Reports an isolate's generated code. Call on the isolate's own thread. */
#ifndef NODE_ADAPTER_CODE_H
#define NODE_ADAPTER_CODE_H

#include "v8.h"

/* Reports the code that exists, and then each change. Returns 0, -EALREADY or -ENOMEM. */
int code_watch(struct v8_isolate *isolate, const char *heap_name);

/* Unloads the isolate's code. */
void code_unwatch(struct v8_isolate *isolate);

#endif
