/*
 * The few parts of V8's embedding interface that the adapter uses, as C.
 *
 * An addon built with V8's headers loads only into the Node release that they came from. These parts have kept their
 * binary form since V8 10, so the adapter declares them and finds them by name: one build serves every Node that
 * ringside-node.cjs admits. A test checks the declarations against the headers of the Node that runs it.
 */
#ifndef NODE_ADAPTER_V8_H
#define NODE_ADAPTER_V8_H

#include <stddef.h>

struct v8_isolate;
struct v8_script;

enum v8_code_event_type {
    V8_CODE_ADDED,
    V8_CODE_MOVED,
    V8_CODE_REMOVED,
    V8_POSITION_ADDED,
    V8_POSITIONS_STARTED,
    V8_POSITIONS_ENDED
};

enum v8_code_type {
    V8_BYTECODE,
    V8_MACHINE_CODE,
    V8_WASM_CODE
};

/* v8::JitCodeEvent */
struct v8_code_event {
    enum v8_code_event_type type;
    enum v8_code_type code_type;
    const char *start;
    size_t size;
    struct v8_script *script;
    void *user_data; /* ours, from V8_POSITIONS_STARTED to V8_POSITIONS_ENDED */
    void *wasm_source;
    union {
        struct {
            const char *bytes; /* not terminated */
            size_t length;
        } name;
        struct {
            size_t code_offset;
            size_t source_offset;
            int type;
        } position;
        const char *new_start;
    };
    struct v8_isolate *isolate;
};

#define V8_REPORT_EXISTING_CODE 1

enum v8_gc_type {
    V8_GC_SCAVENGE = 1,
    V8_GC_MINOR_MARK = 2,
    V8_GC_MARK_COMPACT = 4
};

/* v8::HeapStatistics, which grows at its end. */
struct v8_heap_statistics {
    size_t total_bytes, executable_bytes, physical_bytes, available_bytes, used_bytes;
    size_t later_members[59];
};

typedef void v8_code_handler(struct v8_code_event *event);
typedef void v8_gc_callback(struct v8_isolate *isolate, enum v8_gc_type type, int flags, void *data);

/* A method takes its object first. */
struct v8_functions {
    struct v8_isolate *(*current_isolate)(void);
    void (*set_code_handler)(struct v8_isolate *, int options, v8_code_handler *);
    void (*get_code_range)(struct v8_isolate *, const char **start, size_t *size);
    void (*get_builtins_range)(struct v8_isolate *, const char **start, size_t *size);
    void (*add_gc_prologue)(struct v8_isolate *, v8_gc_callback *, void *data, int types);
    void (*add_gc_epilogue)(struct v8_isolate *, v8_gc_callback *, void *data, int types);
    void (*remove_gc_prologue)(struct v8_isolate *, v8_gc_callback *, void *data);
    void (*remove_gc_epilogue)(struct v8_isolate *, v8_gc_callback *, void *data);
    void (*get_heap_statistics)(struct v8_isolate *, struct v8_heap_statistics *);
    int (*line_of)(struct v8_script *, int source_offset); /* from 0; negative if unknown */
};

extern struct v8_functions v8;

/* Fills `v8`. Returns NULL, or the name of a function that this Node does not export. */
const char *v8_find_functions(void);

#endif
