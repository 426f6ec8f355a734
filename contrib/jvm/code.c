#include "code.h"

#include <errno.h>
#include <stdlib.h>

#include "hotspot.h"
#include "lines.h"
#include "ranges.h"

static JavaVM *java_vm;

/* GenerateEvents calls back on the thread that asked. */
static _Thread_local bool catching_up;

static void add_method(const struct range *range, const char *name, struct ringside_code_options *options,
                       struct line_table *lines)
{
    options->lines = lines->rows;
    options->line_count = lines->count;
    if (ranges_add(range, name, options) != -E2BIG)
        return;
    line_table_drop_inlined(lines);
    options->line_count = lines->count;
    if (ranges_add(range, name, options) != -E2BIG)
        return;
    options->line_count = 0;
    ranges_add(range, name, options);
}

/* HotSpot makes these for each shape of call, and JVMTI gives them all the id, and so the name, of the first. */
static bool is_handle_intrinsic(const char *name)
{
    return strstr(name, " java.lang.invoke.MethodHandle.linkTo") ||
           strstr(name, " java.lang.invoke.MethodHandle.invokeBasic(");
}

static void add_handle_intrinsic(const struct range *range, const struct hotspot_blob *blob,
                                 struct ringside_code_options *options)
{
    char *name = NULL, *signature = NULL;
    if (blob)
        hotspot_method_name(blob, &name, &signature);
    char *full = name && signature ? method_format_name("Ljava/lang/invoke/MethodHandle;", name, signature) : NULL;
    options->method_id = 0;
    ranges_add(range, full ? full : "java.lang.invoke.MethodHandle intrinsic", options);
    free(full);
    free(signature);
    free(name);
}

static void JNICALL method_loaded(jvmtiEnv *jvmti, jmethodID id, jint size, const void *start, jint map_length,
                                  const jvmtiAddrLocationMap *map, const void *compile_info)
{
    (void)map_length, (void)map; /* compile_info has the same, and the inlined calls too */
    if (size <= 0)
        return;
    struct range range = {RINGSIDE_CODE_METHOD, start, (const char *)start + size, (uintptr_t)id};
    struct ringside_code_options options = {.size = sizeof options, .method_id = range.method_id};

    /* JVMTI's size leaves out the method's own call stubs and exception handlers. */
    struct hotspot_blob blob;
    bool found = hotspot_find_blob(range.start, &blob) && blob.code_start == range.start && blob.code_end >= range.end;
    if (found) {
        static const char *const tiers[] = {"native", "tier1", "tier2", "tier3", "tier4"};
        int level = hotspot_method_level(&blob);
        options.tier = level < 0 ? NULL : tiers[level];
        range.end = blob.code_end;
    }

    JNIEnv *jni = NULL;
    struct text module;
    (*java_vm)->GetEnv(java_vm, (void **)&jni, JNI_VERSION_1_6);
    if (method_module(jvmti, jni, id, &module))
        options.module = module.bytes;

    struct method_set methods = {.jvmti = jvmti};
    const struct method *method = method_set_get(&methods, id);
    struct line_table lines = line_table_build(&methods, compile_info, range.start, (size_t)(range.end - range.start));
    if (method && is_handle_intrinsic(method->name))
        add_handle_intrinsic(&range, found ? &blob : NULL, &options);
    else
        add_method(&range, method ? method->name : "unknown method", &options, &lines);
    free(lines.rows);
    method_set_free(&methods);
}

static void JNICALL method_unloaded(jvmtiEnv *jvmti, jmethodID id, const void *start)
{
    (void)jvmti;
    ranges_remove_method(start, (uintptr_t)id);
}

/* The compilers assemble into buffers in the code cache. Nothing runs there, and they are freed without notice. */
static bool is_scratch_buffer(const char *name)
{
    static const char *const marks[] = {"Compile::", "temporary", "Temp Buffer", "scratch"};
    for (size_t i = 0; i < sizeof marks / sizeof *marks; i++) {
        if (strstr(name, marks[i]))
            return true;
    }
    return false;
}

/*
 * A blob that is one piece of code is reported under a name that contains the blob's. Any other name is that of a
 * stub, one of several in its blob.
 */
static void place_in_blob(struct range *range, const char *name)
{
    struct hotspot_blob blob;
    if (!hotspot_find_blob(range->end - 1, &blob))
        return;
    const char *blob_name = hotspot_blob_name(&blob);
    if (!blob_name || strstr(blob_name, "nmethod") || is_scratch_buffer(blob_name))
        return; /* the news is late, and the memory has another owner */
    if (strstr(name, blob_name)) {
        range->start = blob.code_start;
        range->end = blob.code_end;
        return;
    }
    struct range block = {RINGSIDE_CODE_BLOCK, blob.code_start, blob.code_end, 0};
    if (range->start >= block.start && ranges_add(&block, blob_name, NULL) == 0)
        range->kind = RINGSIDE_CODE_STUB;
}

static void JNICALL code_generated(jvmtiEnv *jvmti, const char *name, const void *start, jint size)
{
    (void)jvmti;
    if (size <= 0 || !name || is_scratch_buffer(name))
        return;
    struct range range = {RINGSIDE_CODE_HELPER, start, (const char *)start + size, 0};
    place_in_blob(&range, name);

    struct text text;
    text_clear(&text);
    text_append(&text, name);
    if (catching_up)
        ranges_add_if_vacant(&range, text.bytes);
    else
        ranges_add(&range, text.bytes, NULL);
}

bool code_open(JavaVM *vm, jvmtiEnv *jvmti, jvmtiEventCallbacks *callbacks)
{
    java_vm = vm;
    hotspot_open(jvmti);
    callbacks->CompiledMethodLoad = method_loaded;
    callbacks->CompiledMethodUnload = method_unloaded;
    callbacks->DynamicCodeGenerated = code_generated;
    return ranges_open();
}

void code_catch_up(jvmtiEnv *jvmti)
{
    /* Also when loaded at start-up: some blobs, such as the inline cache buffer, are told only on request. */
    catching_up = true;
    (*jvmti)->GenerateEvents(jvmti, JVMTI_EVENT_DYNAMIC_CODE_GENERATED);
    (*jvmti)->GenerateEvents(jvmti, JVMTI_EVENT_COMPILED_METHOD_LOAD);
    catching_up = false;
}
