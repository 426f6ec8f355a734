/* The toy compiler as a plug-in. TOY_FINISHES in the environment is how many times it calls `finish`. */
#include <stdlib.h>

#include "tests/programs/toy_compiler.h"

#ifndef TOY_ABI
#define TOY_ABI RINGSIDE_PLUGIN_ABI
#endif

static struct ringside_replay *current;

static void ask(struct toy_runtime *runtime, const char *name, FILE *code)
{
    (void)runtime;
    const void *answer;
    size_t size;
    if (current->query(current, "ask", name, strlen(name), &answer, &size) == 0)
        fwrite(answer, 1, size, code);
}

static void file(struct toy_runtime *runtime, const char *path, FILE *code)
{
    (void)runtime;
    const void *contents;
    size_t size;
    if (current->file(current, path, &contents, &size) == 0)
        fwrite(contents, 1, size, code);
    else
        fputs("absent", code);
}

static void finish(struct toy_runtime *runtime, const struct ringside_compilation_result *result)
{
    (void)runtime;
    const char *times = getenv("TOY_FINISHES");
    for (long left = times ? strtol(times, NULL, 10) : 1; left > 0; left--)
        current->finish(current, result);
}

static void compile(struct ringside_replay *replay)
{
    current = replay;
    toy_compile(&(struct toy_runtime){ask, file, finish}, replay->input);
}

const struct ringside_plugin ringside_plugin = {
    .abi = TOY_ABI,
    .size = sizeof ringside_plugin,
    .compiler = "toy",
    .compile = compile,
};
