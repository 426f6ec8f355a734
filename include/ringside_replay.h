/*
 * Recording a compiler's compilations, and the plug-in through which `ringside replay` repeats them with no runtime.
 *
 * C11 and C++17. Any thread may call any function, but no signal handler. None waits for the collector. Nothing here
 * needs ringside_start, unless a collection is to be started over HTTP. A struct starts with its own size, and a member
 * left 0 takes its default. Bytes and strings are copied before a call returns.
 */
#ifndef RINGSIDE_REPLAY_H
#define RINGSIDE_REPLAY_H

#include "ringside.h"
#include "ringside_pgo.h"

#ifdef __cplusplus
extern "C" {
#endif

#define RINGSIDE_MAX_COMPILATION (256 * 1024 * 1024) /* bytes in one compilation, with its side files */

/* ---- What goes into a compilation, and what comes out ---- */

struct ringside_compiler_option {
    const char *name;
    const char *value;
};

struct ringside_compilation_input {
    size_t size;
    const char *compiler; /* such as "acme-jit"; the plug-in gives the same name */
    const char *target;   /* the processor that the code is for, such as "x86_64" or "aarch64" */
    const char *name;     /* for people: the method or the file. The result must not depend on it. */
    const void *bytes;    /* in any form that the plug-in can read in another process */
    size_t byte_count;
    const struct ringside_compiler_option *options;
    size_t option_count;
};

/* Bytes of the code that are filled in later. Comparisons ignore those bytes, and compare these members instead. */
struct ringside_relocation {
    uint32_t offset;
    uint16_t width;  /* in bytes */
    uint16_t kind;   /* the compiler's own */
    uint64_t target; /* the compiler's own; 0 if it has no number that is the same in every run */
};

/* Any other product, such as a line table or a whole object file. It is compared byte for byte. */
struct ringside_compilation_output {
    const char *name;
    const void *bytes;
    size_t byte_count;
};

struct ringside_compilation_result {
    size_t size;
    const char *failure; /* why the compiler gave up, and then the rest is ignored; NULL if it did not */
    const void *code;
    size_t code_size;
    const struct ringside_relocation *relocations;
    size_t relocation_count;
    const struct ringside_pgo_entry *pgo_schema; /* the counters that the code wants; offsets are laid out afresh */
    size_t pgo_entry_count;
    const struct ringside_compilation_output *outputs;
    size_t output_count;
};

/* ---- Recording ---- */

/* Whether a collection is being taken: 0 or 1. */
RINGSIDE_API int ringside_collecting(void);

/* The same, for a load and a branch while none is. */
#define RINGSIDE_COLLECTING()                                                                      \
    (__builtin_expect(__atomic_load_n(&ringside_private_may_collect, __ATOMIC_RELAXED) != 0, 0) && \
     ringside_collecting())

extern __attribute__((visibility("default"))) uint32_t ringside_private_may_collect;

struct ringside_compilation;

/*
 * Call it before the compiler runs: what has been recorded survives a crash. One thread at a time uses the result, and
 * ends or cancels it. The calls below accept NULL, which comes with ENOTCONN if no collection is being taken, and with
 * another errno if the compilation is counted as dropped.
 */
RINGSIDE_API struct ringside_compilation *ringside_compilation_begin(const struct ringside_compilation_input *input);

/*
 * These three return 0, or why the whole compilation is now dropped and counted: -ENOBUFS, the collector is behind;
 * -EMSGSIZE, it is larger than RINGSIDE_MAX_COMPILATION; -EINVAL; -ENOMEM. It must be ended all the same.
 */

/* A question that the compiler asked of its runtime: which, about what, and the answer. */
RINGSIDE_API int ringside_compilation_query(struct ringside_compilation *compilation, const char *name, const void *key,
                                            size_t key_size, const void *answer, size_t answer_size);

/* A file that the compiler read. NULL `contents` says that it looked for the file, and found none. */
RINGSIDE_API int ringside_compilation_file(struct ringside_compilation *compilation, const char *path,
                                           const void *contents, size_t size);

RINGSIDE_API int ringside_compilation_end(struct ringside_compilation *compilation,
                                          const struct ringside_compilation_result *result);

/* Ends it, and leaves it out of the collection. */
RINGSIDE_API void ringside_compilation_cancel(struct ringside_compilation *compilation);

/* ---- Replaying ----
 *
 * A plug-in is a shared object that defines `ringside_plugin`. It need not link with libringside. It runs in worker
 * processes, on one thread, so it may keep global state, crash or exit.
 */

#define RINGSIDE_PLUGIN_ABI 1

/*
 * One compilation to repeat. What it points to lasts until `compile` returns, and is not aligned. Members may be added
 * at the end with no new RINGSIDE_PLUGIN_ABI.
 */
struct ringside_replay {
    size_t size;
    const struct ringside_compilation_input *input; /* with the options as the user overrode them */

    /* The value among the input's options, or NULL. */
    const char *(*option)(struct ringside_replay *replay, const char *name);

    /*
     * These two return -ENODATA for what was never recorded. The compilation then counts as missing, whatever the
     * plug-in goes on to do. A question that was recorded several times gets those answers in turn, and then the last.
     * `file` returns -ENOENT where the compiler found no file.
     */
    int (*query)(struct ringside_replay *replay, const char *name, const void *key, size_t key_size,
                 const void **answer, size_t *answer_size);
    int (*file)(struct ringside_replay *replay, const char *path, const void **contents, size_t *size);

    /* To be called once, before `compile` returns. */
    void (*finish)(struct ringside_replay *replay, const struct ringside_compilation_result *result);
};

struct ringside_plugin {
    uint32_t abi; /* RINGSIDE_PLUGIN_ABI; first in every version */
    size_t size;
    const char *compiler; /* it is given the compilations that were recorded under this name */
    void (*compile)(struct ringside_replay *replay);
    const char *const *option_names; /* ends in NULL; a user's option that is not listed is refused. NULL: any */
};

extern __attribute__((visibility("default"))) const struct ringside_plugin ringside_plugin;

#ifdef __cplusplus
}
#endif

#endif
