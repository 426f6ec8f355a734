/* Talking to a server from the command line. */
#ifndef SERVER_CLI_CLIENT_H
#define SERVER_CLI_CLIENT_H

#include "server/cli/options.h"
#include "server/json/reader.h"

struct client {
    const char *url; /* http[s]://HOST:PORT[/PREFIX] or unix:PATH; NULL: the default */
    const char *data_dir;
    const char *token_file;
    const char *authorities; /* these three are files in PEM */
    const char *certificate;
    const char *key;
    int64_t timeout; /* of a request that is no stream or download; 0: 30 s; negative: none */
};

/* Rows for a subcommand's table of options. */
/* clang-format off */
#define CLIENT_OPTIONS(client) \
    {"url", "URL", "The server; default http://127.0.0.1:7464", "RINGSIDE_URL", .text = &(client).url}, \
    {"data-dir", "DIR", "The server's data folder, which holds its token", "RINGSIDE_DATA_DIR", \
        .text = &(client).data_dir}, \
    {"token-file", "FILE", "Use the first token in this file", "RINGSIDE_TOKEN_FILE", .text = &(client).token_file}, \
    {"server-ca", "FILE", "For https, trust only these authorities", "RINGSIDE_SERVER_CA", \
        .text = &(client).authorities}, \
    {"client-cert", "FILE", "For https, show this certificate", "RINGSIDE_CLIENT_CERT", .text = &(client).certificate}, \
    {"client-key", "FILE", "Its private key, unless that is in the same file", "RINGSIDE_CLIENT_KEY", \
        .text = &(client).key}
/* clang-format on */

const char *client_url(const struct client *client);

/* To be freed, or NULL. A stored token is only ever given for a server on this machine. */
char *client_token(const struct client *client, struct error *error);

void client_add_escaped(struct buffer *path, const char *text);

/* Appends "?name=value" or "&name=value", escaped; nothing if `value` is NULL. */
void client_add_query(struct buffer *path, const char *name, const char *value);

/* Appends "/v1/sessions/", the id or name escaped, and `rest`. */
void client_add_session_path(struct buffer *path, const char *session, const char *rest);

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

/* GETs a body of any size into the output, and shows progress. */
struct output;
bool client_download(const struct client *client, const char *path, struct output *output, struct error *error);

/* Prints the error, and returns the exit status for it. */
int client_failure(const struct error *error);

/* The member as text; "" if it is neither a string nor a number. Valid until the fourth call after. */
const char *member_text(const cJSON *object, const char *key);

/* Prints users' text so that it cannot move the cursor or start a line, padded to `width` bytes. */
void print_safely(const char *text, int width);

#endif
