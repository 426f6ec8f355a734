/* The JVM adapter's entry points: `-agentpath:` at start-up, and `jcmd PID JVMTI.agent_load` later. */
#include <errno.h>
#include <jvmti.h>
#include <ringside.h>
#include <stdio.h>
#include <stdlib.h>

#include "code.h"
#include "events.h"
#include "walker.h"

#define NOT_RUNNING "ringside: running without the JVM adapter: "

/* The JVM loads agents one at a time. */
static bool subscribed;

/* Takes "socket=PATH,name=NAME". A colon may stand for the equals sign, at which jcmd cuts an unquoted argument. */
static const char *parse_options(char *text, struct ringside_options *options)
{
    for (char *option; (option = strsep(&text, ","));) {
        size_t length = strcspn(option, "=:");
        const char *value = option[length] && option[length + 1] ? option + length + 1 : NULL;
        if (value && length == strlen("socket") && strncmp(option, "socket", length) == 0)
            options->socket = value;
        else if (value && length == strlen("name") && strncmp(option, "name", length) == 0)
            options->name = value;
        else if (*option)
            return option;
    }
    return NULL;
}

/* Returns an errno. Only a JVM that is starting is told on its standard error: a running one's output is its own. */
static int start_agent(const char *option_text, bool starting)
{
    char *text = strdup(option_text ? option_text : "");
    if (!text)
        return ENOMEM;
    struct ringside_options options = {.size = sizeof options, .runtime = "jvm"};
    const char *bad = parse_options(text, &options);
    int error = EINVAL;
    if (!bad) {
        if (subscribed && (options.socket || options.name))
            ringside_stop();
        error = -ringside_start(&options);
    }
    if (bad && starting)
        fprintf(stderr, NOT_RUNNING "\"%s\" is no option; use socket=PATH,name=NAME\n", bad);
    else if (error && starting)
        fprintf(stderr, NOT_RUNNING "the agent did not start: %s\n", strerror(error));
    free(text);
    return error;
}

static void JNICALL vm_initialized(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread)
{
    (void)jni, (void)thread;
    walker_note_running();
    code_catch_up(jvmti);
}

static int subscribe(JavaVM *vm, bool starting)
{
    jvmtiEnv *jvmti;
    if ((*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_2) != JNI_OK)
        return ENOTSUP;

    /* None of these makes the JVM compile or run code differently. */
    jvmtiCapabilities capabilities = {
        .can_generate_compiled_method_load_events = 1,
        .can_generate_garbage_collection_events = 1,
        .can_get_line_numbers = 1,
        .can_get_source_file_name = 1,
    };
    jvmtiEventCallbacks callbacks = {.VMInit = vm_initialized};
    events_open(&callbacks);
    if (!code_open(vm, jvmti, &callbacks) || (*jvmti)->AddCapabilities(jvmti, &capabilities) != JVMTI_ERROR_NONE ||
        (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks) != JVMTI_ERROR_NONE) {
        (*jvmti)->DisposeEnvironment(jvmti);
        return ENOTSUP;
    }

    /* Unloads come first, so that no method is reported whose end could be missed. */
    static const jvmtiEvent events[] = {
        JVMTI_EVENT_COMPILED_METHOD_UNLOAD,
        JVMTI_EVENT_COMPILED_METHOD_LOAD,
        JVMTI_EVENT_DYNAMIC_CODE_GENERATED,
        JVMTI_EVENT_GARBAGE_COLLECTION_START,
        JVMTI_EVENT_GARBAGE_COLLECTION_FINISH,
        JVMTI_EVENT_THREAD_START,
        JVMTI_EVENT_THREAD_END,
        JVMTI_EVENT_VM_INIT,
    };
    for (size_t i = 0; i < sizeof events / sizeof *events; i++)
        (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, events[i], NULL);
    subscribed = true;
    walker_open(jvmti);
    if (!starting) {
        walker_note_running();
        code_catch_up(jvmti);
    }
    return 0;
}

/* Always succeeds, since a failure would stop the JVM. */
JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved)
{
    (void)reserved;
    if (start_agent(options, true) == 0 && !subscribed && subscribe(vm, true) != 0)
        fprintf(stderr, NOT_RUNNING "this JVM does not report its compiled code\n");
    return JNI_OK;
}

/* jcmd prints the result as "return code". */
JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM *vm, char *options, void *reserved)
{
    (void)reserved;
    int error = start_agent(options, false);
    return error || subscribed ? error : subscribe(vm, false);
}
