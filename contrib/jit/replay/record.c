#include "replay/record.h"

#include "replay/encoding.h"

#include <string.h>

struct recording {
    const struct compiler_host *host;
    struct ringside_compilation *compilation;
};

/* The arguments after `answer_size` are the key. */
#define NOTE(recording, query, answer, answer_size, ...)                                   \
    ringside_compilation_query((recording)->compilation, query, (uint32_t[]){__VA_ARGS__}, \
                               sizeof((uint32_t[]){__VA_ARGS__}), answer, answer_size)

static bool field_is_constant(void *context, uint32_t field, value *constant)
{
    const struct recording *recording = context;
    bool answer = recording->host->field_is_constant(recording->host->context, field, constant);
    NOTE(recording, QUERY_FIELD_IS_CONSTANT, constant, answer ? sizeof *constant : 0, field);
    return answer;
}

static bool class_is_final(void *context, uint32_t class_id)
{
    const struct recording *recording = context;
    bool answer = recording->host->class_is_final(recording->host->context, class_id);
    NOTE(recording, QUERY_CLASS_IS_FINAL, &answer, sizeof answer, class_id);
    return answer;
}

static bool class_is(void *context, uint32_t class_id, uint32_t ancestor)
{
    const struct recording *recording = context;
    bool answer = recording->host->class_is(recording->host->context, class_id, ancestor);
    NOTE(recording, QUERY_CLASS_IS, &answer, sizeof answer, class_id, ancestor);
    return answer;
}

static bool find_method(void *context, uint32_t class_id, uint32_t selector, uint32_t *function)
{
    const struct recording *recording = context;
    bool answer = recording->host->find_method(recording->host->context, class_id, selector, function);
    NOTE(recording, QUERY_FIND_METHOD, function, answer ? sizeof *function : 0, class_id, selector);
    return answer;
}

static struct body function_body(void *context, uint32_t function)
{
    const struct recording *recording = context;
    struct body answer = recording->host->function_body(recording->host->context, function);
    struct encoded encoded = encode_body(&answer);
    NOTE(recording, QUERY_FUNCTION_BODY, encoded.bytes, encoded.size, function);
    return answer;
}

static struct site_profile site_profile(void *context, uint32_t function, uint32_t site)
{
    const struct recording *recording = context;
    struct site_profile answer = recording->host->site_profile(recording->host->context, function, site);
    NOTE(recording, QUERY_SITE_PROFILE, &answer, sizeof answer, function, site);
    return answer;
}

static struct ringside_compilation *begin(const char *name, const struct compiler_input *input)
{
    /* Only what differs from the default is stored. */
    struct ringside_compiler_option options[OPTION_COUNT];
    size_t option_count = 0;
    for (enum compiler_option option = 0; option < OPTION_COUNT; option++)
        if (input->options.is_off[option])
            options[option_count++] = (struct ringside_compiler_option){compiler_option_names[option], "off"};

    static const char *const suffixes[TIER_COUNT] = {" (baseline)", " (optimized)"};
    char label[RINGSIDE_MAX_NAME + sizeof " (optimized)"];
    size_t length = strnlen(name, RINGSIDE_MAX_NAME);
    stpcpy((char *)memcpy(label, name, length) + length, suffixes[input->tier]);

    struct encoded encoded = encode_input(input);
    return ringside_compilation_begin(&(struct ringside_compilation_input){
        .size = sizeof(struct ringside_compilation_input),
        .compiler = COMPILER_NAME,
        .target = "x86_64",
        .name = label,
        .bytes = encoded.bytes,
        .byte_count = encoded.size,
        .options = options,
        .option_count = option_count,
    });
}

struct compiler_output compile_on_record(const char *name, const struct compiler_input *input,
                                         const struct compiler_host *host)
{
    if (!RINGSIDE_COLLECTING())
        return compiler_compile(input, host);

    struct recording recording = {host, begin(name, input)};
    struct compiler_host recorder = {&recording,  field_is_constant, class_is_final, class_is,
                                     find_method, function_body,     site_profile};
    struct compiler_output output = compiler_compile(input, &recorder);
    ringside_compilation_end(recording.compilation, encode_output(&output));
    return output;
}
