#include "server/cli/client.h"

#include <curl/curl.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "proto/utf8.h"
#include "server/cli/output.h"
#include "server/cli/progress.h"
#include "server/cli/token_file.h"
#include "server/config/options.h"
#include "server/http/access.h"

#define CONNECT_TIMEOUT_SECONDS 5L
#define REQUEST_TIMEOUT (30 * SECOND)

struct transfer {
    CURL *curl;
    struct buffer *received;
    const struct line_handler *handler; /* NULL: keep all that is received */
    struct output *output;              /* or write it here */
    struct error *output_error;
    bool stopped;
};

const char *client_url(const struct client *client)
{
    return client->url ? client->url : "http://" DEFAULT_LISTEN;
}

static const char *unix_path(const struct client *client)
{
    return strncmp(client_url(client), "unix:", 5) == 0 ? client_url(client) + 5 : NULL;
}

static bool is_local(const struct client *client, unsigned *port)
{
    char *host = NULL, *port_text = NULL;
    CURLU *url = curl_url();
    bool parsed = curl_url_set(url, CURLUPART_URL, client_url(client), CURLU_GUESS_SCHEME) == CURLUE_OK &&
                  curl_url_get(url, CURLUPART_HOST, &host, 0) == CURLUE_OK &&
                  curl_url_get(url, CURLUPART_PORT, &port_text, CURLU_DEFAULT_PORT) == CURLUE_OK;
    bool local = unix_path(client) || (parsed && (host_is_loopback(host) || strcmp(host, "[::1]") == 0 ||
                                                  strcmp(host, "0.0.0.0") == 0 || strcmp(host, "[::]") == 0));
    *port = parsed ? (unsigned)strtoul(port_text, NULL, 10) : 0;
    curl_free(host);
    curl_free(port_text);
    curl_url_cleanup(url);
    return local;
}

char *client_token(const struct client *client, struct error *error)
{
    unsigned port;
    const char *given = getenv("RINGSIDE_TOKEN");
    if (client->token_file)
        return token_read_first(client->token_file, error);
    if (is_local(client, &port) || client->data_dir || (given && given[0]))
        return token_find(client->data_dir, port, error);
    error_set(error, ERROR_NOT_FOUND, "%s is not on this machine; set RINGSIDE_TOKEN", client_url(client));
    return NULL;
}

void client_add_escaped(struct buffer *path, const char *text)
{
    char *escaped = curl_easy_escape(NULL, text, 0);
    buffer_append_text(path, escaped);
    curl_free(escaped);
}

void client_add_query(struct buffer *path, const char *name, const char *value)
{
    if (!value)
        return;
    buffer_printf(path, "%c%s=", strchr(buffer_text(path), '?') ? '&' : '?', name);
    client_add_escaped(path, value);
}

void client_add_session_path(struct buffer *path, const char *session, const char *rest)
{
    buffer_append_text(path, "/v1/sessions/");
    client_add_escaped(path, session);
    buffer_append_text(path, rest);
}

static long status_of(CURL *curl)
{
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static size_t on_data(char *bytes, size_t one, size_t size, void *context)
{
    (void)one;
    struct transfer *transfer = context;
    struct buffer *received = transfer->received;
    if (transfer->output && status_of(transfer->curl) < 300) {
        if (transfer->output->is_file)
            progress_update(transfer->output->bytes);
        transfer->stopped = !output_write(transfer->output, bytes, size, transfer->output_error);
        return transfer->stopped ? 0 : size;
    }
    buffer_append(received, bytes, size);
    if (!transfer->handler || status_of(transfer->curl) >= 300)
        return size;
    char *line = received->bytes, *end = line + received->length;
    for (char *newline; (newline = memchr(line, '\n', (size_t)(end - line))); line = newline + 1) {
        *newline = '\0';
        transfer->handler->take_line(transfer->handler->context, line, (size_t)(newline - line));
    }
    received->length = (size_t)(end - line);
    memmove(received->bytes, line, received->length);
    transfer->stopped = !transfer->handler->flush(transfer->handler->context);
    return transfer->stopped ? 0 : size;
}

static bool explain_refusal(long status, struct buffer *body, const struct error *token_error, struct error *error)
{
    AUTO_JSON *problem = cJSON_Parse(buffer_text(body));
    const char *detail = member_text(problem, "detail");
    if (status == 401 && token_error)
        return fail(error, ERROR_CONFLICT, "the server wants a token, and %.400s", token_error->detail);
    if (status == 401)
        return fail(error, ERROR_CONFLICT,
                    "the server refused the token; set RINGSIDE_TOKEN, or give its --data-dir or a --token-file");
    if (!detail[0])
        return fail(error, ERROR_CONFLICT, "the server answered with status %ld", status);
    return fail(error, status == 400 ? ERROR_INVALID : ERROR_CONFLICT, "%.500s", detail);
}

/* libcurl's own words for a file that is missing do not name it. */
static bool check_readable(const char *option, const char *path, struct error *error)
{
    return !path || access(path, R_OK) == 0 ||
           fail(error, ERROR_INVALID, "%s: cannot read %.300s: %s", option, path, strerror(errno));
}

static bool check_tls_files(const struct client *client, struct error *error)
{
    if (client->key && !client->certificate)
        return fail(error, ERROR_INVALID, "--client-key: it needs --client-cert");
    return check_readable("--server-ca", client->authorities, error) &&
           check_readable("--client-cert", client->certificate, error) &&
           check_readable("--client-key", client->key, error);
}

static void set_tls_options(const struct client *client, CURL *curl)
{
    if (client->authorities) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, client->authorities);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
    curl_easy_setopt(curl, CURLOPT_SSLCERT, client->certificate);
    curl_easy_setopt(curl, CURLOPT_SSLKEY, client->key);
}

/* Under TLS 1.3 a server's verdict on the client's certificate comes after the handshake, as a failure to read. */
static const char *tls_advice(const struct client *client, CURLcode result, long status)
{
    if (status != 0 || strncasecmp(client_url(client), "https://", 8) != 0)
        return "";
    if (result == CURLE_PEER_FAILED_VERIFICATION)
        return "; if its authority is a private one, give --server-ca";
    if (result == CURLE_RECV_ERROR || result == CURLE_SEND_ERROR)
        return "; it may want a --client-cert that its authority has signed";
    return "";
}

static bool perform(const struct client *client, const char *method, const char *path, const char *body,
                    struct transfer *transfer, struct error *error)
{
    if (!check_tls_files(client, error))
        return false;
    const char *base = unix_path(client) ? "http://localhost" : client_url(client);
    size_t base_length = strlen(base);
    AUTO_FREE char *url = format_string("%.*s%s", (int)(base_length - (base[base_length - 1] == '/')), base, path);
    struct error token_error;
    AUTO_FREE char *token = client_token(client, &token_error);
    char cause[CURL_ERROR_SIZE] = "";
    unsigned port;

    CURL *curl = transfer->curl = curl_easy_init();
    if (!curl)
        out_of_memory();
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, unix_path(client));
    /* A proxy from the environment would be handed the token, and could not reach this machine's loopback anyway. */
    curl_easy_setopt(curl, CURLOPT_NOPROXY, is_local(client, &port) ? "*" : NULL);
    /* Else libcurl ignores SIGPIPE, and `ringside tail | head` would end with an error. */
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
    if (body)
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body);
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, token);
    set_tls_options(client, curl);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_SECONDS);
    int64_t timeout = transfer->handler || transfer->output ? 0 : client->timeout ? client->timeout : REQUEST_TIMEOUT;
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)(MAX(timeout, 0) / MILLISECOND));
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, (long)(256 * KIB));
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, cause);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
    CURLcode result = curl_easy_perform(curl);
    long status = status_of(curl);
    curl_easy_cleanup(curl);

    if (result == CURLE_COULDNT_CONNECT)
        return fail(error, ERROR_SYSTEM, "no server answers at %.200s; start `ringside serve`, or set RINGSIDE_URL",
                    client_url(client));
    if (result != CURLE_OK && !transfer->stopped)
        return fail(error, status ? ERROR_CONFLICT : ERROR_SYSTEM, "%.200s: %s%s%s", client_url(client),
                    status ? "the reply was cut off: " : "", cause[0] ? cause : curl_easy_strerror(result),
                    tls_advice(client, result, status));
    return status < 300 || explain_refusal(status, transfer->received, token ? NULL : &token_error, error);
}

bool client_request(const struct client *client, const char *method, const char *path, const char *body,
                    struct buffer *reply, struct error *error)
{
    return perform(client, method, path, body, &(struct transfer){.received = reply}, error);
}

cJSON *client_get_json(const struct client *client, const char *path, struct error *error)
{
    AUTO_BUFFER reply = {0};
    if (!client_request(client, "GET", path, NULL, &reply, error))
        return NULL;
    cJSON *json = cJSON_Parse(buffer_text(&reply));
    if (!json)
        error_set(error, ERROR_CONFLICT, "%.200s did not answer with JSON; is it a Ringside server?",
                  client_url(client));
    return json;
}

bool client_stream(const struct client *client, const char *path, const struct line_handler *handler,
                   struct error *error)
{
    AUTO_BUFFER received = {0};
    return perform(client, "GET", path, NULL, &(struct transfer){.received = &received, .handler = handler}, error);
}

bool client_download(const struct client *client, const char *path, struct output *output, struct error *error)
{
    AUTO_BUFFER refusal = {0};
    struct transfer transfer = {.received = &refusal, .output = output, .output_error = error};
    progress_start("Downloading", 0, PROGRESS_BYTES);
    return perform(client, "GET", path, NULL, &transfer, error) && !transfer.stopped;
}

int client_failure(const struct error *error)
{
    if (error->kind == ERROR_INVALID)
        return usage_error("%s", error->detail);
    log_line("%s", error->detail);
    return EXIT_FAILURE;
}

const char *member_text(const cJSON *object, const char *key)
{
    static char digits[4][JSON_NUMBER_TEXT_BYTES];
    static size_t turn;
    const char *text = json_string_or_integer(json_member(object, key), digits[turn++ % COUNT_OF(digits)]);
    return text ? text : "";
}

void print_safely(const char *text, int width)
{
    AUTO_FREE char *line = allocate(3 * strlen(text) + 1);
    *utf8_copy_line(line, text, strlen(text)) = '\0';
    printf("%-*s", width, line);
}
