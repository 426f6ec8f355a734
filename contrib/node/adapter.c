/* The Node adapter's entry point: a Node-API addon that ringside-node.cjs loads in the main thread and each worker. */
#include <errno.h>
#include <pthread.h>
#include <ringside.h>
#include <stdio.h>

#include "code.h"
#include "events.h"

/* From Node-API, whose binary form never changes. Each returns 0 for success. */
int napi_add_env_cleanup_hook(void *environment, void (*hook)(void *), void *argument);
int napi_get_named_property(void *environment, void *object, const char *name, void **value);
int napi_get_value_uint32(void *environment, void *value, uint32_t *number);
int napi_throw_error(void *environment, const char *code, const char *message);

__attribute__((visibility("default"))) void *napi_register_module_v1(void *environment, void *exports);

static char start_failure[256];

static void start(void)
{
    struct ringside_options options = {.size = sizeof options, .runtime = "node"};
    int error = -ringside_start(&options);
    const char *missing = v8_find_functions();
    if (error)
        snprintf(start_failure, sizeof start_failure, "the agent did not start: %s", strerror(error));
    else if (missing)
        snprintf(start_failure, sizeof start_failure, "this Node does not export %s", missing);
}

static void worker_ended(void *isolate)
{
    events_unwatch(isolate);
    code_unwatch(isolate);
}

/* Returns NULL, or why not. */
static const char *watch(void *environment, uint32_t worker)
{
    struct v8_isolate *isolate = v8.current_isolate();
    char heap_name[32] = "main";
    if (worker)
        snprintf(heap_name, sizeof heap_name, "worker %u", worker);
    int error = -code_watch(isolate, heap_name);
    if (error)
        return error == EALREADY ? NULL : strerror(error);
    events_watch(isolate, worker);
    /* The main thread's code stays, so that a process that has exited still lists it. */
    if (worker)
        napi_add_env_cleanup_hook(environment, worker_ended, isolate);
    return NULL;
}

/* The loader passes the thread's id in `exports`, and leaves it out to start the agent alone. */
void *napi_register_module_v1(void *environment, void *exports)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);

    void *value;
    uint32_t worker;
    if (napi_get_named_property(environment, exports, "threadId", &value) != 0 ||
        napi_get_value_uint32(environment, value, &worker) != 0)
        return exports;
    const char *failure = start_failure[0] ? start_failure : watch(environment, worker);
    if (failure)
        napi_throw_error(environment, NULL, failure);
    return exports;
}
