/* `ringside token`. */
#include <stdio.h>

#include "server/cli/client.h"
#include "server/cli/commands.h"
#include "server/json/writer.h"

static struct client client;
static bool as_json;

const struct command_line token_command_line = {
    .description = "Prints the token of this user's server, as in: curl -u \":$(ringside token)\" URL",
    .options =
        (const struct option_spec[]){
            {"json", NULL, "Print it in a JSON object", .flag = &as_json},
            CLIENT_OPTIONS(client),
            {0},
        },
};

int command_token(int argc, char **argv)
{
    options_parse(argc, argv, &token_command_line);
    struct error error;
    AUTO_FREE char *token = client_token(&client, &error);
    if (!token)
        return client_failure(&error);
    AUTO_BUFFER json = {0};
    json_begin_object(&json, NULL);
    json_string(&json, "token", token);
    if (as_json)
        print_json(&json);
    else
        puts(token);
    return EXIT_SUCCESS;
}
