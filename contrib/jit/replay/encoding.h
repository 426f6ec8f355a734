/* How a compilation looks in a collection: what the recording runtime and the replaying plug-in agree on. */
#ifndef JIT_ENCODING_H
#define JIT_ENCODING_H

#include "compiler/compiler.h"

#include <ringside_replay.h>

#define COMPILER_NAME "example-jit"

/* A query's key is its arguments, each 32 bits. Where it answers "whether, and which", no is an empty answer. */
#define QUERY_FIELD_IS_CONSTANT "field_is_constant"
#define QUERY_CLASS_IS_FINAL "class_is_final"
#define QUERY_CLASS_IS "class_is"
#define QUERY_FIND_METHOD "find_method"
#define QUERY_FUNCTION_BODY "function_body"
#define QUERY_SITE_PROFILE "site_profile"

struct encoded {
    const void *bytes;
    size_t size;
};

/* Each result lasts until the next call of either. The input's options are left out: a user may override them. */
struct encoded encode_input(const struct compiler_input *input);
struct encoded encode_body(const struct body *body);

/* False if the bytes make no sense. The caller frees the instructions either way. */
bool decode_input(struct encoded encoded, struct compiler_input *input);
bool decode_body(struct encoded encoded, struct body *body);

/* It lasts until the next call, and as long as `output`. */
const struct ringside_compilation_result *encode_output(const struct compiler_output *output);

#endif
