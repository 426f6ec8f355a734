/*
 * Names, files and lines of Java methods, for use inside one JVMTI callback.
 *
 * A set lasts for one compiled method, because a class can be redefined or unloaded between two of them.
 */
#ifndef JVM_METHODS_H
#define JVM_METHODS_H

#include <jvmti.h>
#include <stdint.h>

#include "text.h"

struct method {
    jmethodID id;
    char *name; /* "int java.lang.String.indexOf(int, int)", as HotSpot's own perf map has it */
    char *file; /* "java/lang/String.java", or NULL */
    jint line_count;
    jvmtiLineNumberEntry *lines;
    struct method *next;
};

#define METHOD_SET_BUCKETS 64

struct method_set {
    jvmtiEnv *jvmti;
    struct method *buckets[METHOD_SET_BUCKETS];
};

/* NULL if the JVM does not know the method, or memory ran out. */
const struct method *method_set_get(struct method_set *set, jmethodID id);
void method_set_free(struct method_set *set);

/* `holder` is the signature of a class. Returns a string to free, or NULL. */
char *method_format_name(const char *holder, const char *name, const char *signature);

/* The same name, and the path of the source file. These two are safe in a signal handler. */
bool method_write_name(struct text *text, const char *holder, const char *name, const char *signature);
void method_write_file(struct text *text, const char *holder, const char *file);

/* 0 if unknown. */
uint32_t method_line_at(const struct method *method, jint bytecode_index);

/* False for an unnamed module. */
bool method_module(jvmtiEnv *jvmti, JNIEnv *jni, jmethodID id, struct text *name);

#endif
