/*
 * Ringside's agent: typed events and code ranges, written into memory that `ringside serve` reads. Spans, counters
 * and listeners have headers of their own, which this one includes.
 *
 * C11 and C++17. Functions return 0 or a negative errno, and leave `errno` alone; constructors return NULL and set it.
 * Any thread may call any function. Here only the writers are safe in a signal handler. An option struct starts with
 * its own size, and a member left 0 takes its default. Names with `private` in them serve the macros: do not call them.
 */
#ifndef RINGSIDE_H
#define RINGSIDE_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/uio.h>

#ifdef __cplusplus
extern "C" {
#endif

/* `noplt` saves a jump on every write, and keeps the lazy binder out of signal handlers. */
#if defined(__clang__)
#define RINGSIDE_API __attribute__((visibility("default")))
#else
#define RINGSIDE_API __attribute__((visibility("default"), noplt))
#endif

#define RINGSIDE_MAX_PAYLOAD 65536 /* bytes in one event */
#define RINGSIDE_MAX_FIELDS 64     /* in an event defined at run time; RINGSIDE_EVENT takes 16 */
#define RINGSIDE_MAX_NAME 255      /* bytes in the name of a process, provider, event, field, heap or tier */
#define RINGSIDE_MAX_CODE_NAME 4095
#define RINGSIDE_MAX_THREAD_NAME 63

/* ---- Starting and stopping ---- */

/* The variable named beside a member overrides it, so that an operator has the last word. */
struct ringside_options {
    size_t size;
    const char *name;    /* RINGSIDE_NAME; default: the program's */
    const char *socket;  /* RINGSIDE_SOCKET */
    size_t buffer_bytes; /* RINGSIDE_BUFFER */
    const char *runtime; /* RINGSIDE_RUNTIME, such as "jvm"; default: "native" */
};

/* Succeeds with no server, and when called again. `options` may be NULL. */
RINGSIDE_API int ringside_start(const struct ringside_options *options);

/* Optional: exit or a crash loses nothing that was written. Providers and code ranges stay, for a later start. */
RINGSIDE_API int ringside_stop(void);

/* The library's version, such as "0.1.0". */
RINGSIDE_API const char *ringside_version(void);

/* Names the calling thread, in place of the kernel's name for it, which stays as it is. Needs no ringside_start. */
RINGSIDE_API int ringside_thread_set_name(const char *name);

/* ---- Describing events ---- */

enum ringside_level {
    RINGSIDE_LEVEL_CRITICAL = 1,
    RINGSIDE_LEVEL_ERROR = 2,
    RINGSIDE_LEVEL_WARNING = 3,
    RINGSIDE_LEVEL_INFO = 4,
    RINGSIDE_LEVEL_VERBOSE = 5
};

enum ringside_type {
    RINGSIDE_TYPE_BOOL = 1,
    RINGSIDE_TYPE_U8 = 2,
    RINGSIDE_TYPE_U16 = 3,
    RINGSIDE_TYPE_U32 = 4,
    RINGSIDE_TYPE_U64 = 5,
    RINGSIDE_TYPE_I8 = 6,
    RINGSIDE_TYPE_I16 = 7,
    RINGSIDE_TYPE_I32 = 8,
    RINGSIDE_TYPE_I64 = 9,
    RINGSIDE_TYPE_F32 = 10,
    RINGSIDE_TYPE_F64 = 11,
    RINGSIDE_TYPE_PTR = 12,
    RINGSIDE_TYPE_STR = 13,
    RINGSIDE_TYPE_BYTES = 14
};

enum ringside_role {
    RINGSIDE_ROLE_EVENT = 0,
    RINGSIDE_ROLE_SPAN = 1,    /* see ringside_spans.h */
    RINGSIDE_ROLE_COUNTER = 2, /* see ringside_counters.h; it is given no fields, and has the one field `value` */
    RINGSIDE_ROLE_GAUGE = 3    /* the same */
};

enum ringside_clock {
    RINGSIDE_CLOCK_PRECISE = 0,
    /* Cheaper, and about a millisecond behind. Only for RINGSIDE_ROLE_EVENT; the macro is RINGSIDE_COARSE_EVENT. */
    RINGSIDE_CLOCK_COARSE = 1
};

struct ringside_field {
    enum ringside_type type;
    const char *name;
};

struct ringside_event_options {
    size_t size;
    const char *name;
    uint32_t id;               /* unique in its provider */
    enum ringside_level level; /* default: INFO */
    uint64_t keywords;
    const struct ringside_field *fields;
    size_t field_count;
    enum ringside_role role;
    enum ringside_clock clock;
};

/* Laid out here only so that the macros can define one and test it inline. Treat it as opaque. */
struct ringside_event {
    uint32_t private_enabled;
    uint32_t private_type;
    const char *private_provider;
    const struct ringside_event_options *private_options;
    const void *private_schema;
    uint32_t private_listeners;
    uint32_t private_cell;
};

struct ringside_provider;

/* A provider defined at run time. The name "Ringside-Code" is taken. */
RINGSIDE_API struct ringside_provider *ringside_provider_create(const char *name);

/* Frees the provider and its events, which no thread may still be writing. What they wrote stays readable. */
RINGSIDE_API void ringside_provider_destroy(struct ringside_provider *provider);

/* Copies `options`. EEXIST: the provider has that id or name. ENOSPC: the process has too many event types. */
RINGSIDE_API struct ringside_event *ringside_event_create(struct ringside_provider *provider,
                                                          const struct ringside_event_options *options);

/* RINGSIDE_ENABLED, for an event defined at run time and for other languages. Returns 0 or 1. */
RINGSIDE_API int ringside_event_enabled(const struct ringside_event *event);

/* ---- Writing events ----
 *
 * A payload is its fields in order, little-endian and unpadded; `str` and `bytes` are a u32 length (all ones for NULL)
 * and then the bytes. A disabled event returns 0. -ENOBUFS (no room) and -EMSGSIZE (too large) are counted as lost.
 * So is -EINVAL, as for a span, a counter or a gauge, which have calls of their own.
 */

RINGSIDE_API int ringside_write(struct ringside_event *event, const void *payload, size_t size);

/* The parts may be cut anywhere. */
RINGSIDE_API int ringside_write_gather(struct ringside_event *event, const struct iovec *parts, size_t count);

/*
 * Room for a payload, aligned to 8 bytes; NULL if the event is disabled or dropped. The same thread then commits or
 * cancels it, and a signal handler does so before it returns. A thread may have four writes open.
 */
RINGSIDE_API void *ringside_reserve(struct ringside_event *event, size_t size);
RINGSIDE_API void ringside_commit(void *payload);
RINGSIDE_API void ringside_cancel(void *payload);

/* ---- Code heaps ---- */

enum ringside_code_kind {
    RINGSIDE_CODE_METHOD = 1,
    RINGSIDE_CODE_HELPER = 2, /* code that belongs to no method, such as a copied write barrier */
    RINGSIDE_CODE_BLOCK = 3,  /* an allocation that holds stubs */
    RINGSIDE_CODE_STUB = 4    /* lies inside a block, and moves and goes with it */
};

/*
 * A row of a line table holds from its offset up to the next greater one, and rows are sorted by offset. Rows with one
 * offset are a chain of inlined calls, innermost first.
 */
struct ringside_code_line {
    uint32_t offset;      /* from the range's start */
    uint32_t line;        /* 0: unknown */
    const char *file;     /* NULL: unknown */
    const char *function; /* NULL: the range itself */
};

struct ringside_code_options {
    size_t size;
    int precompiled;    /* not 0: the code was built ahead of time */
    const char *tier;   /* such as "baseline" or "c2" */
    const char *module; /* at most RINGSIDE_MAX_CODE_NAME bytes */
    uint64_t method_id; /* the runtime's own */
    const struct ringside_code_line *lines;
    size_t line_count; /* -E2BIG above 240 KiB: 12 bytes a row, and each distinct string once */
};

struct ringside_code_heap;

/* With base NULL and size 0 the heap takes ranges anywhere, but none of size 0. Needs no ringside_start. */
RINGSIDE_API struct ringside_code_heap *ringside_code_heap_create(const char *name, const void *base, size_t size);

/* Unloads all that the heap holds. Waits for its enumerator, if that is running on another thread. */
RINGSIDE_API void ringside_code_heap_destroy(struct ringside_code_heap *heap);

/* The end of the used part; until this is called, the end of the heap. */
RINGSIDE_API int ringside_code_heap_set_end(struct ringside_code_heap *heap, const void *end);

/*
 * Names a range, and unloads the older ones beneath it. Size 0 means up to the next range that is no stub, or the
 * heap's end; for a stub, up to the next stub or its block's end. Strings are copied. An error changes nothing:
 * -ERANGE, the range wraps or leaves its heap; -ENOENT, no block holds the stub; -ENAMETOOLONG; -EINVAL; -ENOMEM.
 */
RINGSIDE_API int ringside_code_add(struct ringside_code_heap *heap, enum ringside_code_kind kind, const void *start,
                                   size_t size, const char *name);
RINGSIDE_API int ringside_code_add_with(struct ringside_code_heap *heap, enum ringside_code_kind kind,
                                        const void *start, size_t size, const char *name,
                                        const struct ringside_code_options *options);

/* -ENOENT: the heap has no range of that kind at that start. */
RINGSIDE_API int ringside_code_move(struct ringside_code_heap *heap, enum ringside_code_kind kind, const void *from,
                                    const void *to);
RINGSIDE_API int ringside_code_remove(struct ringside_code_heap *heap, enum ringside_code_kind kind, const void *start);

/*
 * For a runtime that keeps its own table of code. At each rundown the agent's thread calls the enumerator, holding no
 * lock, and the enumerator calls ringside_code_add for every range, a block before its stubs. A range that is added
 * again unchanged stays as it is. If the enumerator returns 0, what it gave earlier and did not give now is unloaded.
 */
typedef int ringside_code_enumerator(struct ringside_code_heap *heap, void *context);

/* NULL removes it. Waits for the old enumerator, if that is running on another thread. */
RINGSIDE_API int ringside_code_heap_set_enumerator(struct ringside_code_heap *heap,
                                                   ringside_code_enumerator *enumerator, void *context);

#ifdef __cplusplus
}
#endif

#include "ringside_macros.h"

#include "ringside_counters.h"
#include "ringside_spans.h"

#include "ringside_listeners.h"
#include "ringside_pgo.h"
#include "ringside_stacks.h"

#endif
