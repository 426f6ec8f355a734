/* ringside-tcc: `tcc -c` on libtcc, with each source file recorded as a compilation. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sysexits.h>
#include <time.h>
#include <unistd.h>

#include "arguments.h"
#include "compile.h"

#ifdef __aarch64__
#define TARGET "aarch64"
#else
#define TARGET "x86_64"
#endif

static const char usage[] =
    "Usage: ringside-tcc -c [FLAG]... [@FILE]... SOURCE... [-o OBJECT]\n"
    "Compiles C with libtcc, and records each source for `ringside collect`. It does not link.\n";

struct real_world {
    struct world world;
    struct ringside_compilation *compilation; /* NULL: nothing is recorded */
    char *contents;
    char answer[PATH_MAX];
};

static bool read_file(struct world *world, const char *path, struct bytes *contents)
{
    struct real_world *real = (struct real_world *)world;
    free(real->contents);
    size_t size, got;
    FILE *copy = must_have(open_memstream(&real->contents, &size)), *file = fopen(path, "re");
    char block[16384];
    while (file && (got = fread(block, 1, sizeof block, file)) > 0)
        fwrite(block, 1, got, copy);
    bool exists = file && !ferror(file) && !ferror(copy);
    if (file)
        fclose(file);
    fclose(copy);
    *contents = (struct bytes){must_have(real->contents), size};
    ringside_compilation_file(real->compilation, path, exists ? contents->start : NULL, size);
    return exists;
}

static bool ask(struct world *world, const char *query, struct bytes *answer)
{
    struct real_world *real = (struct real_world *)world;
    if (strcmp(query, QUERY_LOCAL_TIME) == 0)
        strftime(real->answer, sizeof real->answer, "%Y %m %d %H %M %S", localtime(&(time_t){time(NULL)}));
    else if (!getcwd(real->answer, sizeof real->answer))
        real->answer[0] = '\0';
    *answer = (struct bytes){real->answer, strlen(real->answer)};
    ringside_compilation_query(real->compilation, query, NULL, 0, answer->start, answer->size);
    return true;
}

/* `path` is NULL for the source's own name, with ".o", in this folder. */
static bool write_object(const struct ringside_compilation_output *object, const char *source, const char *path)
{
    const char *name = basename(source), *dot = strrchr(name, '.');
    char default_path[PATH_MAX];
    snprintf(default_path, sizeof default_path, "%.*s.o", (int)(dot ? (size_t)(dot - name) : strlen(name)), name);
    path = path ? path : default_path;
    FILE *file = fopen(path, "we");
    bool written = file && fwrite(object->bytes, object->byte_count, 1, file) == 1;
    if ((file && fclose(file) == 0) && written)
        return true;
    fprintf(stderr, "ringside-tcc: cannot write %s: %s\n", path, strerror(errno));
    return false;
}

/* The command line is recorded as it was typed, and its response files as side files. */
static bool compile(struct real_world *real, char **command_line, const char *source, const char *output)
{
    char *input;
    size_t size;
    FILE *stream = must_have(open_memstream(&input, &size));
    fwrite(source, 1, strlen(source) + 1, stream);
    for (char **word = command_line; *word; word++)
        fwrite(*word, 1, strlen(*word) + 1, stream);
    fclose(stream);

    real->compilation = ringside_compilation_begin(&(struct ringside_compilation_input){
        .size = sizeof(struct ringside_compilation_input),
        .compiler = COMPILER_NAME,
        .target = TARGET,
        .name = source,
        .bytes = input,
        .byte_count = size,
    });
    struct compilation compilation;
    compile_source(&compilation, &real->world, (struct bytes){input, size}, NULL);
    ringside_compilation_end(real->compilation, &compilation.result);
    real->compilation = NULL;

    fputs(compilation.messages, stderr);
    bool compiled = !compilation.result.failure && write_object(&compilation.object, source, output);
    compilation_free(&compilation);
    free(input);
    return compiled;
}

static const char *find_mistake(const struct arguments *arguments)
{
    return arguments->error[0]                                          ? arguments->error
           : arguments->next_goes_to                                    ? "the last flag needs a value"
           : !arguments->wants_objects                                  ? "give -c"
           : arguments->sources.count == 0                              ? "name a source file"
           : arguments->outputs.count > (arguments->sources.count == 1) ? "-o goes once, with one source file"
                                                                        : NULL;
}

int main(int count, char **words)
{
    if (count == 2 && strcmp(words[1], "--help") == 0)
        return fputs(usage, stdout) < 0;
    struct real_world real = {.world = {read_file, ask}};
    struct arguments arguments = {0};
    for (int i = 1; i < count && arguments_add(&arguments, &real.world, words[i]); i++)
        continue;
    const char *mistake = find_mistake(&arguments);
    if (mistake)
        fprintf(stderr, "ringside-tcc: %s\n%s", mistake, usage);

    /* One source that fails does not keep the others out of the collection. */
    int status = mistake ? EX_USAGE : EXIT_SUCCESS;
    const char *output = arguments.outputs.count > 0 ? arguments.outputs.items[0] : NULL;
    for (size_t i = 0; !mistake && i < arguments.sources.count; i++)
        if (!compile(&real, words + 1, arguments.sources.items[i], output))
            status = EXIT_FAILURE;
    arguments_free(&arguments);
    free(real.contents);
    return status;
}
