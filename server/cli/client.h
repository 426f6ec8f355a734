/* Talking to a server from the command line. */
#ifndef SERVER_CLI_CLIENT_H
#define SERVER_CLI_CLIENT_H

#include "server/cli/options.h"
#include "server/json/reader.h"

struct client {
    const char *url; /* http://HOST:PORT[/PREFIX] or unix:PATH; NULL: the default */
    const char *data_dir;
};

/* Rows for a subcommand's table of options. */
#define CLIENT_OPTIONS(client)                                                                          \
    {"url", "URL", "The server; default http://127.0.0.1:7464", "RINGSIDE_URL", .text = &(client).url}, \
    {                                                                                                   \
        "data-dir", "DIR", "The server's data folder, which holds its token", "RINGSIDE_DATA_DIR",      \
            .text = &(client).data_dir                                                                  \
    }

const char *client_url(const struct client *client);

/* To be freed, or NULL. A stored token is only ever given for a server on this machine. */
char *client_token(const struct client *client, struct error *error);

/* Appends "?name=value" or "&name=value", escaped; nothing if `value` is NULL. */
void client_add_query(struct buffer *path, const char *name, const char *value);

/* `body` may be NULL. On a problem document the error is its `detail`. ERROR_SYSTEM: no server answered. */
bool client_request(const struct client *client, const char *method, const char *path, const char *body,
                    struct buffer *reply, struct error *error);

/* GETs JSON; NULL on error. */
cJSON *client_get_json(const struct client *client, const char *path, struct error *error);

struct line_handler {
    /* `line` ends in a NUL in place of its newline. */
    void (*take_line)(void *context, char *line, size_t length);
    /* After the lines that arrived together. False ends the stream. */
    bool (*flush)(void *context);
    void *context;
};

bool client_stream(const struct client *client, const char *path, const struct line_handler *handler,
                   struct error *error);

/* Prints the error, and returns the exit status for it. */
int client_failure(const struct error *error);

/* The member as text; "" if it is neither a string nor a number. Valid until the fourth call after. */
const char *member_text(const cJSON *object, const char *key);

/* Prints users' text so that it cannot move the cursor or start a line, padded to `width` bytes. */
void print_safely(const char *text, int width);

#endif
