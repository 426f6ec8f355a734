#include "tests/programs/toy_compiler.h"

#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_ITEMS 16

struct toy {
    struct toy_runtime *runtime;
    const struct ringside_compilation_input *input;
    FILE *code;
    bool skips;
    struct ringside_compilation_result result;
    struct ringside_relocation relocations[MAX_ITEMS];
    struct ringside_pgo_entry schema[MAX_ITEMS];
    struct ringside_compilation_output outputs[MAX_ITEMS];
};

static const char *setting(const struct toy *toy, const char *name)
{
    for (size_t i = 0; i < toy->input->option_count; i++)
        if (strcmp(toy->input->options[i].name, name) == 0)
            return toy->input->options[i].value;
    return getenv(name);
}

static void obey(struct toy *toy, const char *verb, const char *argument)
{
    struct ringside_compilation_result *result = &toy->result;
    uint32_t number = (uint32_t)strtoul(argument, NULL, 10);
    const char *value = setting(toy, argument);
    if (strcmp(verb, "emit") == 0) {
        fputs(argument, toy->code);
    } else if (strcmp(verb, "pad") == 0) {
        fprintf(toy->code, "%*s", (int)number, "");
    } else if (strcmp(verb, "ask") == 0) {
        toy->runtime->ask(toy->runtime, argument, toy->code);
    } else if (strcmp(verb, "file") == 0) {
        toy->runtime->file(toy->runtime, argument, toy->code);
    } else if (strcmp(verb, "option") == 0) {
        fputs(value ? value : "default", toy->code);
    } else if (strcmp(verb, "address") == 0) {
        toy->relocations[result->relocation_count++] =
            (struct ringside_relocation){(uint32_t)ftell(toy->code), sizeof(pid_t), 1, number};
        fwrite(&(pid_t){getpid()}, sizeof(pid_t), 1, toy->code);
    } else if (strcmp(verb, "probe") == 0) {
        toy->schema[result->pgo_entry_count++] = (struct ringside_pgo_entry){.kind = number, .count = 1};
    } else if (strcmp(verb, "output") == 0) {
        toy->outputs[result->output_count++] = (struct ringside_compilation_output){argument, "output", 6};
    } else if (strcmp(verb, "fail") == 0) {
        result->failure = argument;
    } else if (strcmp(verb, "say") == 0) {
        dprintf(STDOUT_FILENO, "%s\n", argument);
    } else if (strcmp(verb, "crash") == 0) {
        signal(SIGSEGV, SIG_DFL); /* a sanitizer has its own */
        raise(SIGSEGV);
    } else if (strcmp(verb, "hang") == 0) {
        pause();
    } else if (strcmp(verb, "exit") == 0) {
        _exit(EXIT_SUCCESS);
    } else {
        toy->skips = (value != NULL) == (strcmp(verb, "unless") == 0);
    }
}

void toy_compile(struct toy_runtime *runtime, const struct ringside_compilation_input *input)
{
    char *code, *words = strndup(input->bytes, input->byte_count);
    struct toy toy = {runtime, input, .result.size = sizeof toy.result};
    toy.code = open_memstream(&code, &toy.result.code_size);
    for (char *rest = words, *argument; (argument = strsep(&rest, " "));) {
        const char *verb = strsep(&argument, ":");
        if (toy.skips)
            toy.skips = false;
        else
            obey(&toy, verb, argument ? argument : "");
    }
    fclose(toy.code);
    toy.result.code = code;
    toy.result.relocations = toy.relocations;
    toy.result.pgo_schema = toy.schema;
    toy.result.outputs = toy.outputs;
    runtime->finish(runtime, &toy.result);
    free(code);
    free(words);
}
