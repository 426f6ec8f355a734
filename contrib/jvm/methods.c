#include "methods.h"

#include <stdlib.h>

static void release(jvmtiEnv *jvmti, void *memory)
{
    if (memory)
        (*jvmti)->Deallocate(jvmti, memory);
}

bool method_write_name(struct text *text, const char *holder, const char *name, const char *signature)
{
    text_clear(text);
    const char *close = strrchr(signature, ')');
    if (!close)
        return false;
    text_append_type(text, close + 1);
    text_append(text, " ");
    text_append_type(text, holder);
    text_append(text, ".");
    text_append(text, name);
    text_append(text, "(");
    for (const char *parameter = signature + 1; parameter < close;) {
        parameter = text_append_type(text, parameter);
        if (parameter < close)
            text_append(text, ", ");
    }
    text_append(text, ")");
    return true;
}

/* A class file names its source without a folder, and by convention the folder is the package. */
void method_write_file(struct text *text, const char *holder, const char *file)
{
    text_clear(text);
    const char *package_end = strrchr(holder, '/');
    if (package_end && !strchr(file, '/'))
        text_append_part(text, holder + 1, package_end + 1);
    text_append(text, file);
}

char *method_format_name(const char *holder, const char *name, const char *signature)
{
    struct text text;
    return method_write_name(&text, holder, name, signature) ? strdup(text.bytes) : NULL;
}

static char *format_file(const char *holder, const char *file)
{
    struct text text;
    method_write_file(&text, holder, file);
    return strdup(text.bytes);
}

/* The JVM drops the local references that this makes when the callback returns. */
static void describe(jvmtiEnv *jvmti, struct method *method)
{
    jclass class;
    char *holder = NULL, *name = NULL, *signature = NULL, *file = NULL;
    if ((*jvmti)->GetMethodDeclaringClass(jvmti, method->id, &class) == JVMTI_ERROR_NONE &&
        (*jvmti)->GetClassSignature(jvmti, class, &holder, NULL) == JVMTI_ERROR_NONE &&
        (*jvmti)->GetMethodName(jvmti, method->id, &name, &signature, NULL) == JVMTI_ERROR_NONE) {
        method->name = method_format_name(holder, name, signature);
        if ((*jvmti)->GetSourceFileName(jvmti, class, &file) == JVMTI_ERROR_NONE)
            method->file = format_file(holder, file);
        if ((*jvmti)->GetLineNumberTable(jvmti, method->id, &method->line_count, &method->lines) != JVMTI_ERROR_NONE)
            method->line_count = 0;
    }
    release(jvmti, holder);
    release(jvmti, name);
    release(jvmti, signature);
    release(jvmti, file);
}

const struct method *method_set_get(struct method_set *set, jmethodID id)
{
    struct method **bucket = &set->buckets[(uintptr_t)id / sizeof(void *) % METHOD_SET_BUCKETS];
    struct method *method = *bucket;
    while (method && method->id != id)
        method = method->next;
    if (!method) {
        method = calloc(1, sizeof *method);
        if (!method)
            return NULL;
        method->id = id;
        method->next = *bucket;
        *bucket = method;
        describe(set->jvmti, method);
    }
    return method->name ? method : NULL;
}

void method_set_free(struct method_set *set)
{
    for (size_t i = 0; i < METHOD_SET_BUCKETS; i++) {
        while (set->buckets[i]) {
            struct method *method = set->buckets[i];
            set->buckets[i] = method->next;
            free(method->name);
            free(method->file);
            release(set->jvmti, method->lines);
            free(method);
        }
    }
}

uint32_t method_line_at(const struct method *method, jint bytecode_index)
{
    /* The table need not be sorted. A negative index is the method's entry. */
    jlocation location = bytecode_index < 0 ? 0 : bytecode_index;
    const jvmtiLineNumberEntry *best = NULL;
    for (jint i = 0; i < method->line_count; i++) {
        const jvmtiLineNumberEntry *entry = &method->lines[i];
        if (entry->start_location <= location && (!best || entry->start_location > best->start_location))
            best = entry;
    }
    return best ? (uint32_t)best->line_number : 0;
}

/* Reads the field, since Module.getName() would run Java code on the JVM's service thread. */
static jstring module_name(JNIEnv *jni, jclass class)
{
    jobject module = (*jni)->GetModule(jni, class);
    if (!module)
        return NULL;
    jfieldID field = (*jni)->GetFieldID(jni, (*jni)->GetObjectClass(jni, module), "name", "Ljava/lang/String;");
    return field ? (*jni)->GetObjectField(jni, module, field) : NULL;
}

bool method_module(jvmtiEnv *jvmti, JNIEnv *jni, jmethodID id, struct text *name)
{
    text_clear(name);
    if (!jni || (*jni)->ExceptionCheck(jni) || (*jni)->GetVersion(jni) < JNI_VERSION_9)
        return false;
    if ((*jni)->PushLocalFrame(jni, 4) == JNI_OK) {
        jclass class;
        bool known = (*jvmti)->GetMethodDeclaringClass(jvmti, id, &class) == JVMTI_ERROR_NONE;
        jstring string = known ? module_name(jni, class) : NULL;
        const char *characters = string ? (*jni)->GetStringUTFChars(jni, string, NULL) : NULL;
        if (characters) {
            text_append(name, characters);
            (*jni)->ReleaseStringUTFChars(jni, string, characters);
        }
        (*jni)->PopLocalFrame(jni, NULL);
    }
    (*jni)->ExceptionClear(jni);
    return name->length > 0;
}
