#include "compile.h"

#include <libtcc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "arguments.h"
#include "object.h"

static void note_message(void *messages, const char *message)
{
    fprintf(messages, "%s\n", message);
}

/* libtcc takes its flags as one string. */
static char *quote_flags(const struct words *flags)
{
    char *text;
    size_t size;
    FILE *stream = must_have(open_memstream(&text, &size));
    for (size_t i = 0; i < flags->count; i++) {
        fputs(i > 0 ? " \"" : "\"", stream);
        for (const char *at = flags->items[i]; *at; at++)
            fprintf(stream, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
        fputc('"', stream);
    }
    fclose(stream);
    return must_have(text);
}

static bool run_steps(TCCState *state, const char *flags, const char *source)
{
    if (flags[0])
        tcc_set_options(state, flags);
    return tcc_set_output_type(state, TCC_OUTPUT_OBJ) == 0 && tcc_add_file(state, source) == 0 &&
           tcc_output_file(state, "object") == 0;
}

static bool run_libtcc(struct world *world, const char *flags, const char *source, FILE *messages, int output_fd)
{
    TCCState *volatile state = must_have(tcc_new());
    volatile bool compiled = false;
    tcc_set_error_func(state, messages, note_message);
    jmp_buf on_exit;
    world_enter(world, output_fd, &on_exit);
    if (setjmp(on_exit) == 0)
        compiled = run_steps(state, flags, source);
    world_leave();
    tcc_delete(state);
    return compiled;
}

static bool read_arguments(struct arguments *arguments, struct world *world, struct bytes input, const char *flags)
{
    if (input.size == 0 || input.start[input.size - 1] != '\0') {
        strcpy(arguments->error, "the input is no command line"); /* NOLINT(clang-analyzer-security.*): it fits */
        return false;
    }
    for (const char *word = input.start; (word += strlen(word) + 1) < input.start + input.size;)
        if (!arguments_add(arguments, world, word))
            return false;
    return !flags || arguments_add_text(arguments, world, (struct bytes){flags, strlen(flags)});
}

static bool take_object(struct compilation *compilation, int fd)
{
    size_t size = (size_t)lseek(fd, 0, SEEK_END);
    void *bytes = must_have(malloc(size + 1));
    compilation->object = (struct ringside_compilation_output){"object", bytes, size};
    compilation->result.outputs = &compilation->object;
    compilation->result.output_count = 1;
    return pread(fd, bytes, size, 0) == (ssize_t)size && object_find_code(bytes, size, &compilation->result);
}

void compile_source(struct compilation *compilation, struct world *world, struct bytes input, const char *flags)
{
    *compilation = (struct compilation){.result.size = sizeof compilation->result};
    FILE *messages = must_have(open_memstream(&compilation->messages, &compilation->messages_size));
    int output_fd = memfd_create("tcc-output", MFD_CLOEXEC);
    struct arguments arguments = {0};
    bool compiled = read_arguments(&arguments, world, input, flags);
    if (compiled) {
        char *quoted = quote_flags(&arguments.flags);
        compiled = run_libtcc(world, quoted, input.start, messages, output_fd) && take_object(compilation, output_fd);
        free(quoted);
    }
    if (arguments.error[0] || (!compiled && ftell(messages) == 0))
        note_message(messages, arguments.error[0] ? arguments.error : "libtcc made no object file");
    arguments_free(&arguments);
    close(output_fd);
    fclose(messages);
    if (compiled)
        return;
    /* Warnings come first, and the error that ended it is the last line. */
    const char *last = memrchr(compilation->messages, '\n', compilation->messages_size - 1);
    last = last ? last + 1 : compilation->messages;
    compilation->result.failure = must_have(strndup(last, strcspn(last, "\n")));
}

void compilation_free(struct compilation *compilation)
{
    free((void *)compilation->result.failure);
    free((void *)compilation->result.relocations);
    free((void *)compilation->object.bytes);
    free(compilation->messages);
}
