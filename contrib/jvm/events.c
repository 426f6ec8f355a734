#include "events.h"

#include <time.h>

#include "interpreted.h"
#include "text.h"

#define KEYWORD_GC 0x1
#define KEYWORD_THREADS 0x10000

RINGSIDE_PROVIDER(jvm, "Ringside-JVM");
RINGSIDE_EVENT(jvm, gc_start, 1, INFO, KEYWORD_GC, (u64, count));
RINGSIDE_EVENT(jvm, gc_end, 2, INFO, KEYWORD_GC, (u64, count), (u64, duration_ns));
RINGSIDE_EVENT(jvm, thread_start, 3, INFO, KEYWORD_THREADS, (str, name), (bool, daemon));
RINGSIDE_EVENT(jvm, thread_end, 4, INFO, KEYWORD_THREADS, (str, name), (bool, daemon));
RINGSIDE_SPAN(jvm, gc, 5, INFO, KEYWORD_GC, (u64, count));

/* The JVM reports only pauses, one at a time, and allows no call back into it meanwhile. */
static uint64_t pause_count, pause_began;
static struct ringside_span pause_span;

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void JNICALL pause_started(jvmtiEnv *jvmti)
{
    (void)jvmti;
    pause_count++;
    pause_began = now_ns();
    RINGSIDE_SPAN_BEGIN(&pause_span, jvm, gc, pause_count);
    RINGSIDE_EMIT(jvm, gc_start, pause_count);
}

static void JNICALL pause_finished(jvmtiEnv *jvmti)
{
    (void)jvmti;
    interpreted_forget_names();
    if (pause_count) /* else the adapter was loaded in the middle of this pause */
        RINGSIDE_EMIT(jvm, gc_end, pause_count, now_ns() - pause_began);
    RINGSIDE_SPAN_END(&pause_span);
}

/* Returns the name, or NULL while the JVM is too young to give it. */
static const char *describe_thread(jvmtiEnv *jvmti, jthread thread, struct text *name, bool *daemon)
{
    jvmtiThreadInfo info;
    *daemon = false;
    if ((*jvmti)->GetThreadInfo(jvmti, thread, &info) != JVMTI_ERROR_NONE)
        return NULL;
    *daemon = info.is_daemon;
    text_clear(name);
    text_append(name, info.name);
    (*jvmti)->Deallocate(jvmti, (unsigned char *)info.name);
    return name->bytes;
}

static void JNICALL thread_started(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread)
{
    (void)jni;
    if (!RINGSIDE_ENABLED(jvm, thread_start))
        return;
    struct text text;
    bool daemon;
    const char *name = describe_thread(jvmti, thread, &text, &daemon);
    RINGSIDE_EMIT(jvm, thread_start, name, daemon);
}

static void JNICALL thread_ended(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread)
{
    (void)jni;
    if (!RINGSIDE_ENABLED(jvm, thread_end))
        return;
    struct text text;
    bool daemon;
    const char *name = describe_thread(jvmti, thread, &text, &daemon);
    RINGSIDE_EMIT(jvm, thread_end, name, daemon);
}

void events_open(jvmtiEventCallbacks *callbacks)
{
    callbacks->GarbageCollectionStart = pause_started;
    callbacks->GarbageCollectionFinish = pause_finished;
    callbacks->ThreadStart = thread_started;
    callbacks->ThreadEnd = thread_ended;
}
