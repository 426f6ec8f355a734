/* `ringside token`. */
#include <stdio.h>

#include "server/cli/client.h"
#include "server/cli/commands.h"

static struct client client;

static const struct command_line command_line = {
    .description = "Prints the token of this user's server, as in: curl -u \":$(ringside token)\" URL",
    .options = (const struct option_spec[]){CLIENT_OPTIONS(client), {0}},
};

int command_token(int argc, char **argv)
{
    options_parse(argc, argv, &command_line);
    struct error error;
    AUTO_FREE char *token = client_token(&client, &error);
    if (!token)
        return client_failure(&error);
    puts(token);
    return EXIT_SUCCESS;
}
