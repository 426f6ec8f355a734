/* `ringside attach`. */
#include <stdio.h>

#include "server/base/parse.h"
#include "server/cli/client.h"
#include "server/cli/commands.h"

static struct client client;
static bool as_json;

const struct command_line attach_command_line = {
    .operands = "PID",
    .max_operands = 1,
    .description = "Has the server adopt a running process that has no agent, and read its ELF files, its perf map\n"
                   "and its .NET runtime until it exits. PID is as the server sees it.",
    .options =
        (const struct option_spec[]){
            {"json", NULL, "Print the server's JSON", .flag = &as_json},
            CLIENT_OPTIONS(client),
            {0},
        },
};

static void describe(const cJSON *process)
{
    print_safely(member_text(process, "name"), 0);
    printf(" is attached as %s", member_text(process, "id"));
    printf(" (%s, ", member_text(process, "runtime"));
    printf("%s ranges of generated code)\n", member_text(process, "code_ranges"));
    fflush(stdout);
    const cJSON *warning;
    cJSON_ArrayForEach (warning, json_member(process, "warnings"))
        if (cJSON_IsString(warning))
            log_line("warning: %s", warning->valuestring);
}

int command_attach(int argc, char **argv)
{
    int first = options_parse(argc, argv, &attach_command_line);
    struct error error;
    uint64_t pid;
    if (first == argc)
        return usage_error("attach needs a pid");
    if (!parse_count("PID", argv[first], 1, INT32_MAX, &pid, &error))
        return usage_error("%s", error.detail);

    AUTO_FREE char *body = format_string("{\"pid\":%u}", (unsigned)pid);
    AUTO_BUFFER reply = {0};
    if (!client_request(&client, "POST", "/v1/processes", body, &reply, &error))
        return client_failure(&error);
    if (as_json) {
        fputs(buffer_text(&reply), stdout);
        return EXIT_SUCCESS;
    }
    AUTO_JSON *process = json_parse(&reply, SIZE_MAX, &error);
    if (!process)
        return client_failure(&error);
    describe(process);
    return EXIT_SUCCESS;
}
