/* One recorded compilation, read in place from its parts. The bytes are untrusted, and must outlive it. Any thread. */
#ifndef SERVER_COLLECTIONS_CONTEXT_H
#define SERVER_COLLECTIONS_CONTEXT_H

#include "proto/compilation.h"
#include "server/base/allocate.h"

#define DIGEST_BYTES 32

/* A SHA-256. */
struct digest {
    uint8_t bytes[DIGEST_BYTES];
};

struct slice {
    const uint8_t *bytes;
    size_t size;
};

struct query {
    const char *name;
    struct slice key;
    struct slice answer;
};

struct side_file {
    const char *path;
    const struct digest *digest; /* NULL: the compiler found no such file */
    uint64_t size;
};

/* All zeros is ready to be parsed into, again and again. So is a context. */
struct result {
    enum outcome outcome;
    const char *reason;
    bool has_code; /* it was compiled, and has not been thinned */
    struct slice code;
    struct slice relocations;
    struct slice pgo_schema;
    ARRAY_OF(struct ringside_compilation_output) outputs;
    struct slice parts;
};

struct context {
    uint64_t number; /* in its collection, from 1 */
    const char *compiler;
    const char *target;
    const char *name;
    struct slice input;
    ARRAY_OF(struct ringside_compiler_option) options;
    ARRAY_OF(struct query) queries;
    ARRAY_OF(struct side_file) files;
    struct result result;
    struct slice parts;
};

extern const char *const outcome_names[OUTCOME_COUNT];

/* These two return NULL, or what is wrong with the bytes. */
const char *context_parse(struct context *context, struct slice parts);
const char *result_parse(struct result *result, struct slice parts);

void context_free(struct context *context);
void result_free(struct result *result);

/* The same for two contexts only if they ask the same of a compiler, and ended alike. Their names do not count. */
struct digest context_identity(const struct context *context);

size_t result_relocation_count(const struct result *result);
struct ringside_relocation result_relocation(const struct result *result, size_t index);

size_t result_pgo_entry_count(const struct result *result);

/* Lays the schema out afresh, into `*entries`, which the caller frees. Returns as ringside_pgo_layout does. */
ssize_t result_lay_out(const struct result *result, struct ringside_pgo_entry **entries);

struct digest digest_of(struct slice contents);

static inline bool slices_equal(struct slice a, struct slice b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.bytes, b.bytes, a.size) == 0);
}

#endif
