/* The compiler as a plug-in for `ringside replay`: the runtime's answers come from the collection. */
#include "replay/encoding.h"
#include "support.h"

#include <stdlib.h>
#include <string.h>

struct replaying {
    struct ringside_replay *replay;
    struct body *bodies; /* given to the compiler, and freed after it */
    size_t body_count;
};

/* An answer that is missing is empty, which every query takes as "no". Ringside then discards the result. */
static struct encoded ask(void *context, const char *query, const uint32_t *key, size_t key_size)
{
    struct ringside_replay *replay = ((struct replaying *)context)->replay;
    struct encoded answer;
    replay->query(replay, query, key, key_size, &answer.bytes, &answer.size);
    return answer;
}

#define ASK(context, query, ...) ask(context, query, (uint32_t[]){__VA_ARGS__}, sizeof((uint32_t[]){__VA_ARGS__}))

static bool copy_answer(struct encoded answer, void *place, size_t size)
{
    if (answer.size == size)
        memcpy(place, answer.bytes, size);
    return answer.size == size;
}

static bool is_yes(struct encoded answer)
{
    return answer.size == 1 && *(const uint8_t *)answer.bytes;
}

static bool field_is_constant(void *context, uint32_t field, value *constant)
{
    return copy_answer(ASK(context, QUERY_FIELD_IS_CONSTANT, field), constant, sizeof *constant);
}

static bool class_is_final(void *context, uint32_t class_id)
{
    return is_yes(ASK(context, QUERY_CLASS_IS_FINAL, class_id));
}

static bool class_is(void *context, uint32_t class_id, uint32_t ancestor)
{
    return is_yes(ASK(context, QUERY_CLASS_IS, class_id, ancestor));
}

static bool find_method(void *context, uint32_t class_id, uint32_t selector, uint32_t *function)
{
    return copy_answer(ASK(context, QUERY_FIND_METHOD, class_id, selector), function, sizeof *function);
}

static struct body function_body(void *context, uint32_t function)
{
    struct replaying *replaying = context;
    replaying->bodies = grow(replaying->bodies, replaying->body_count, sizeof *replaying->bodies);
    struct body *body = &replaying->bodies[replaying->body_count++];
    /* A body that is too long to inline is never looked into. */
    bool is_known = decode_body(ASK(context, QUERY_FUNCTION_BODY, function), body);
    return is_known ? *body : (struct body){.count = MAX_INSTRUCTIONS};
}

static struct site_profile site_profile(void *context, uint32_t function, uint32_t site)
{
    struct site_profile profile = {0};
    copy_answer(ASK(context, QUERY_SITE_PROFILE, function, site), &profile, sizeof profile);
    return profile;
}

/* Returns why not, or NULL. */
static const char *read_input(const struct ringside_compilation_input *given, struct compiler_input *input)
{
    for (size_t index = 0; index < given->option_count; index++)
        if (!compiler_option_set(&input->options, given->options[index].name, given->options[index].value))
            return "an option is unknown, or is neither on nor off";
    return decode_input((struct encoded){given->bytes, given->byte_count}, input) ? NULL
                                                                                  : "the input is not this version's";
}

static void compile(struct ringside_replay *replay)
{
    struct compiler_input input = {0};
    struct replaying replaying = {.replay = replay};
    const char *failure = read_input(replay->input, &input);
    if (failure) {
        replay->finish(replay, &(struct ringside_compilation_result){.size = sizeof(struct ringside_compilation_result),
                                                                     .failure = failure});
    } else {
        struct compiler_host host = {&replaying,  field_is_constant, class_is_final, class_is,
                                     find_method, function_body,     site_profile};
        struct compiler_output output = compiler_compile(&input, &host);
        replay->finish(replay, encode_output(&output));
        compiler_output_free(&output);
    }
    for (size_t index = 0; index < replaying.body_count; index++)
        free(replaying.bodies[index].instructions);
    free(replaying.bodies);
    free(input.body.instructions);
}

const struct ringside_plugin ringside_plugin = {
    .abi = RINGSIDE_PLUGIN_ABI,
    .size = sizeof ringside_plugin,
    .compiler = COMPILER_NAME,
    .compile = compile,
    .option_names = compiler_option_names,
};
