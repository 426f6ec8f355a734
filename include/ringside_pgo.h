/*
 * Profile-guided optimization for a compiler: counters and histograms that its code bumps, the server shows live, and
 * a later run can load. <ringside.h> includes this file, and its conventions hold. Nothing here needs ringside_start.
 */
#ifndef RINGSIDE_PGO_H
#define RINGSIDE_PGO_H

#include <sys/types.h>

#include "ringside.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Schemas ---- */

/* The numbers are .NET's. `kind & 0xF` is the element, and `kind & 0x30` its least alignment. */
enum ringside_pgo_kind {
    RINGSIDE_PGO_BLOCK_COUNT_32 = 65, /* the block at site 0 counts the method's calls */
    RINGSIDE_PGO_BLOCK_COUNT_64 = 66,
    RINGSIDE_PGO_EDGE_COUNT_32 = 385, /* `other` is the site that the edge leads to */
    RINGSIDE_PGO_EDGE_COUNT_64 = 386,
    /* A histogram is two entries: a count, and right after it a table of 8-byte slots. */
    RINGSIDE_PGO_HANDLE_COUNT_32 = 177,
    RINGSIDE_PGO_HANDLE_COUNT_64 = 130,
    RINGSIDE_PGO_TYPE_TABLE = 195,
    RINGSIDE_PGO_METHOD_TABLE = 196,
    RINGSIDE_PGO_VALUE_COUNT_32 = 561,
    RINGSIDE_PGO_VALUE_COUNT_64 = 514,
    RINGSIDE_PGO_VALUE_TABLE = 578,
    /* One handle, whose likelihood in percent is the low byte of `other`. */
    RINGSIDE_PGO_LIKELY_TYPE = 451,
    RINGSIDE_PGO_LIKELY_METHOD = 452,
    /* These two take no bytes: their number is `other`. */
    RINGSIDE_PGO_VERSION = 256,
    RINGSIDE_PGO_RUNS = 320
};

/* For the `other` of a histogram: what kind of call it watches. */
#define RINGSIDE_PGO_FLAG_CLASS 0x80000000u
#define RINGSIDE_PGO_FLAG_INTERFACE 0x40000000u
#define RINGSIDE_PGO_FLAG_DELEGATE 0x20000000u

#define RINGSIDE_PGO_TABLE_SLOTS 32 /* the usual `count` of a table */

/* In a table of handles 0 is an empty slot, and 1 to 33 stand for what has no handle. */
#define RINGSIDE_PGO_UNKNOWN_HANDLE 1
#define RINGSIDE_PGO_FIRST_HANDLE 34

struct ringside_pgo_entry {
    uint32_t kind;
    int32_t site;   /* the compiler's own, such as an offset in bytecode */
    uint32_t count; /* of elements */
    uint32_t other;
    size_t offset; /* a result */
};

/*
 * Fills in the offsets, and returns the size in bytes. It has no other effect, and an error changes nothing: -EINVAL,
 * an unknown kind or a table that does not follow its count; -EOVERFLOW, the size is 2 GiB or more.
 */
RINGSIDE_API ssize_t ringside_pgo_layout(struct ringside_pgo_entry *schema, size_t entries);

/* ---- Counters ---- */

struct ringside_pgo_method {
    size_t size;
    const char *name;   /* at most RINGSIDE_MAX_CODE_NAME bytes; the same in every run */
    uint64_t id;        /* the runtime's own; it may differ between runs */
    uint64_t code_hash; /* of what is compiled, so that changed code gets no old data */
};

/*
 * Returns the method's counters, zeroed, and fills in the schema's offsets. They stay at that address for good, also in
 * a forked child. A schema that is an ordered subset of an earlier one for the same name, id and hash gets the earlier
 * one's counters and offsets. An error changes nothing: those of the layout; E2BIG, over 16 MiB; ENOSPC,
 * RINGSIDE_PGO_BUFFER is full.
 */
RINGSIDE_API void *ringside_pgo_allocate(const struct ringside_pgo_method *method, struct ringside_pgo_entry *schema,
                                         size_t entries);

/* Only names mean anything to the server, and to another run. A handle's latest name holds. -EINVAL below 34. */
RINGSIDE_API int ringside_pgo_name_type(uint64_t handle, const char *name);
RINGSIDE_API int ringside_pgo_name_method(uint64_t handle, const char *name);

/*
 * For generated code to call. They take no lock, and are safe in a signal handler. A plain count may lose a turn to
 * another thread, and generated code may as well add 1 itself. An atomic one is exact. Both wrap. A scalable one is
 * exact below 8,192 and within about 3% above, seldom writes, and stops short of wrapping.
 */
RINGSIDE_API void ringside_pgo_count_32(uint32_t *counter);
RINGSIDE_API void ringside_pgo_count_64(uint64_t *counter);
RINGSIDE_API void ringside_pgo_count_atomic_32(uint32_t *counter);
RINGSIDE_API void ringside_pgo_count_atomic_64(uint64_t *counter);
RINGSIDE_API void ringside_pgo_count_scalable_32(uint32_t *counter);
RINGSIDE_API void ringside_pgo_count_scalable_64(uint64_t *counter);

/* Counts a handle or value, and may put it in the table: always until that is full, and then in a slot at random. */
RINGSIDE_API void ringside_pgo_sample_32(uint32_t *count, uint64_t *table, uint32_t slots, uint64_t value);
RINGSIDE_API void ringside_pgo_sample_64(uint64_t *count, uint64_t *table, uint32_t slots, uint64_t value);

/* ---- Reading ---- */

enum ringside_pgo_source {
    RINGSIDE_PGO_LIVE = 1,  /* this process's counters */
    RINGSIDE_PGO_LOADED = 2 /* the files of ringside_pgo_load */
};

/*
 * Lays the schema out, and fills `data`, which is aligned to 8 bytes, with the sum of all that is known of the method
 * under this schema or a superset. Loaded names become this run's handles, or RINGSIDE_PGO_UNKNOWN_HANDLE. Returns the
 * sources that had a part in it, or: -ENOENT, nothing is known; -ESTALE, what is loaded is of other code or another
 * schema; -ERANGE, `size` is too small.
 */
RINGSIDE_API int ringside_pgo_read(const struct ringside_pgo_method *method, struct ringside_pgo_entry *schema,
                                   size_t entries, void *data, size_t size);

struct ringside_pgo_likely {
    uint64_t value;      /* or handle */
    uint32_t likelihood; /* in percent, rounded down */
};

/*
 * The likeliest in the table or likely handle `schema[index]`, in order; `data` is live, or from ringside_pgo_read.
 * Unknown handles have their share, and are left out. Returns how many it gave, at most `capacity`.
 */
RINGSIDE_API ssize_t ringside_pgo_likeliest(const struct ringside_pgo_entry *schema, size_t index, const void *data,
                                            struct ringside_pgo_likely *likely, size_t capacity);

/* ---- Files ---- */

/* Saves the sum of those sources. The file is replaced whole or not at all. -EINVAL: it is no regular file. */
RINGSIDE_API int ringside_pgo_save(const char *path, unsigned sources);

/* Adds a file to what is loaded. -EBADMSG: it is no profile, or is damaged. -ENOTSUP: it is of a later version. */
RINGSIDE_API int ringside_pgo_load(const char *path);

#ifdef __cplusplus
}
#endif

#endif
