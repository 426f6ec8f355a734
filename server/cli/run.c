/* `ringside run`. It becomes the program, so signals, the terminal and the exit status need no passing on. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "server/base/error.h"
#include "server/cli/commands.h"
#include "server/cli/options.h"
#include "server/cli/run_runtimes.h"
#include "server/json/writer.h"

static const char *runtime_name, *process_name, *socket_path;
static bool as_json;

const struct command_line run_command_line = {
    .operands = "[--] PROGRAM [ARGUMENT]...",
    .max_operands = -1,
    .description = "Runs an unmodified program with the agent. java, node, luajit and dotnet, and scripts for them,\n"
                   "also get their runtime's adapter.",
    .options =
        (const struct option_spec[]){
            {"runtime", "NAME", "The runtime that a wrapper such as mvn will start", .text = &runtime_name},
            {"name", "NAME", "The process's name", "RINGSIDE_NAME", .text = &process_name},
            {"socket", "PATH", "The server's socket", "RINGSIDE_SOCKET", .text = &socket_path},
            {"json", NULL, "First print its pid and path as JSON, on standard error", .flag = &as_json},
            {0},
        },
};

/* Standard output is the program's. */
static void announce(const struct run_launch *launch)
{
    AUTO_BUFFER json = {0};
    json_begin_object(&json, NULL);
    json_unsigned(&json, "pid", (uint64_t)getpid());
    json_string(&json, "program", launch->program.path);
    fprintf(stderr, "%s}\n", buffer_text(&json));
}

/* Returns only if it fails. */
static int execute(const struct run_launch *launch, size_t count)
{
    AUTO_FREE char **arguments = allocate((count + 3) * sizeof(char *));
    char **next = arguments;
    *next++ = launch->arguments[0];
    if (launch->first_option)
        *next++ = launch->first_option;
    if (launch->second_option)
        *next++ = launch->second_option;
    memcpy(next, launch->arguments + 1, count * sizeof(char *));

    /* The path has a slash, so this searches nothing. Unlike execv, it hands a script with no "#!" to the shell. */
    execvp(launch->program.path, arguments);
    if (errno != ENOENT)
        return run_program_explain(arguments[0], errno);
    log_line("cannot run %s: its interpreter is missing", arguments[0]);
    return EXIT_NOT_FOUND;
}

int command_run(int argc, char **argv)
{
    int first = options_parse(argc, argv, &run_command_line);
    const struct run_runtime *runtime = runtime_name ? run_runtime_named(runtime_name) : NULL;
    if (runtime_name && !runtime)
        return usage_error("--runtime: \"%s\" is not a runtime; use %s", runtime_name, run_runtime_names());
    if (first == argc)
        return usage_error("run needs a program");

    struct run_launch launch = {.arguments = argv + first};
    int error = -run_program_find(&launch.program, argv[first]);
    if (error)
        return run_program_explain(argv[first], error);
    if (process_name)
        setenv("RINGSIDE_NAME", process_name, 1);
    if (socket_path)
        setenv("RINGSIDE_SOCKET", socket_path, 1);
    if (!run_runtime_prepare(runtime ? runtime : run_runtime_of(&launch.program), &launch))
        return EXIT_CANNOT_RUN;
    if (as_json)
        announce(&launch);
    int status = execute(&launch, (size_t)(argc - first));
    free(launch.first_option);
    return status;
}
