#include "server/cli/serve_access.h"

#include "server/agents/users.h"
#include "server/audit/audit.h"
#include "server/base/watched_files.h"
#include "server/cli/token_file.h"
#include "server/http/access.h"
#include "server/http/cors.h"
#include "server/tls/credentials.h"

static const struct http_listener *listener;
static char *generated_token; /* once it has been needed */
static bool uses_generated_token, is_published;

static const char *token_of_variable(const struct server_options *options)
{
    const char *token = getenv("RINGSIDE_TOKEN");
    return token && token[0] && !options->no_auth ? token : NULL;
}

static bool needs_generated_token(const struct server_options *options)
{
    return !options->no_auth && !options->token_file && !token_of_variable(options);
}

static struct tls_files tls_files_of(const struct server_options *options)
{
    return (struct tls_files){options->tls_cert, options->tls_key ? options->tls_key : options->tls_cert,
                              options->tls_client_ca};
}

/* ---- Checks ---- */

static bool check_no_auth(const struct server_options *options, bool is_local, struct error *error)
{
    return !options->no_auth || is_local ||
           fail(error, ERROR_INVALID, "--no-auth is allowed only on loopback or a Unix socket, not on %s",
                options->listen);
}

static bool check_token_file(const struct server_options *options, const char *flag, const char *path,
                             struct error *error)
{
    struct error cause;
    if (path && options->no_auth)
        return fail(error, ERROR_INVALID, "%s: with --no-auth, everybody is an admin; leave one of them out", flag);
    return !path || tokens_check_file(path, &cause) || fail(error, ERROR_INVALID, "%s: %.480s", flag, cause.detail);
}

static bool check_tls(const struct server_options *options, struct error *error)
{
    struct tls_files files = tls_files_of(options);
    if (!files.certificate)
        return (!files.key && !files.client_authorities) ||
               fail(error, ERROR_INVALID, "%s: it needs --tls-cert", files.key ? "--tls-key" : "--tls-client-ca");
    if (http_address_is_unix(options->listen))
        return fail(error, ERROR_INVALID, "--tls-cert: TLS is for HOST:PORT; a Unix socket is guarded by its mode");
    return tls_credentials_check(&files, error);
}

/* Else a list with commas, or a URL, would be taken and never match. */
static bool check_hosts(const text_list *hosts, struct error *error)
{
    for (size_t i = 0; i < hosts->count; i++)
        if (hosts->items[i][strspn(hosts->items[i], HOST_CHARACTERS)])
            return fail(error, ERROR_INVALID,
                        "--allow-host: give one name at a time, such as example.com or example.com:8443, with no "
                        "scheme, path or wildcard");
    return true;
}

bool serve_access_check(const struct server_options *options, struct error *error)
{
    bool is_local;
    const char *token = token_of_variable(options);
    return http_check_address(options->listen, &is_local, error) && check_no_auth(options, is_local, error) &&
           agent_users_check(&options->allow_user, error) && check_hosts(&options->allow_host, error) &&
           cors_check(&options->allow_origin, error) && (!token || token_check("RINGSIDE_TOKEN", token, error)) &&
           check_token_file(options, "--token-file", options->token_file, error) &&
           check_token_file(options, "--read-token-file", options->read_token_file, error) && check_tls(options, error);
}

/* ---- Putting them in force ---- */

bool serve_access_prepare(const struct server_options *options, struct error *error)
{
    if (generated_token || !needs_generated_token(options))
        return true;
    generated_token = token_load_or_create(options->data_dir, error);
    return generated_token != NULL;
}

static void apply_policy(const struct server_options *options)
{
    uses_generated_token = needs_generated_token(options);
    tokens_set_fixed(uses_generated_token ? generated_token : token_of_variable(options),
                     uses_generated_token ? "generated" : "RINGSIDE_TOKEN");
    agent_users_configure(&options->allow_user);
    cors_configure(&options->allow_origin);
    access_configure(
        &(struct access_policy){!options->no_auth, listener, options->allow_host.items, options->allow_host.count});
    tokens_watch(options->token_file, options->read_token_file, access_end_withdrawn);
    struct tls_files files = tls_files_of(options);
    tls_credentials_watch(&files);
}

bool serve_access_start(const struct server_options *options, const struct http_listener *given_listener,
                        struct error *error)
{
    listener = given_listener;
    /* A name that looks like loopback may have resolved to something else. */
    if (!check_no_auth(options, listener->on_loopback || listener->unix_path, error) ||
        !serve_access_prepare(options, error))
        return false;
    apply_policy(options);
    return tokens_load(error) && (!options->tls_cert || tls_credentials_load(error));
}

void serve_access_publish(void)
{
    bool is_wanted = uses_generated_token && listener->port;
    if (is_wanted)
        token_publish(generated_token, listener->port);
    else if (is_published)
        token_withdraw(listener->port);
    is_published = is_wanted;
}

void serve_access_reload(const struct server_options *options)
{
    apply_policy(options);
    tokens_reload();
    if (options->tls_cert)
        tls_credentials_reload();
    serve_access_publish();
}

const char *serve_access_generated_token(void)
{
    return uses_generated_token ? generated_token : NULL;
}

void serve_access_stop(void)
{
    uses_generated_token = false;
    serve_access_publish();
    watched_files_close();
    tls_credentials_close();
    audit_close();
}
