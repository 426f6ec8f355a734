#include "server/tls/credentials.h"

#include <gnutls/x509.h>

#include "server/audit/audit.h"
#include "server/base/allocate.h"
#include "server/base/files.h"
#include "server/base/limits.h"
#include "server/base/log.h"
#include "server/base/watched_files.h"

struct credentials {
    size_t references;
    gnutls_certificate_credentials_t certificates;
    gnutls_priority_t priority;
    bool verifies_clients;
};

static struct tls_files watched;
static struct credentials *current;

static void release(struct credentials *credentials)
{
    if (!credentials || --credentials->references > 0)
        return;
    if (credentials->priority)
        gnutls_priority_deinit(credentials->priority);
    gnutls_certificate_free_credentials(credentials->certificates);
    free(credentials);
}

static bool read_pem(const char *option, const char *path, struct buffer *text, gnutls_datum_t *datum,
                     struct error *error)
{
    struct error cause;
    if (!files_read_small(path, LIMIT_TLS_FILE_BYTES, text, &cause))
        return fail(error, ERROR_INVALID, "%s: %.480s", option, cause.detail);
    *datum = (gnutls_datum_t){(unsigned char *)buffer_text(text), (unsigned)text->length};
    return true;
}

static bool load_pair(struct credentials *credentials, const struct tls_files *files, struct error *error)
{
    AUTO_BUFFER certificate_text = {0};
    AUTO_BUFFER key_text = {0};
    gnutls_datum_t certificate, key;
    if (!read_pem("--tls-cert", files->certificate, &certificate_text, &certificate, error) ||
        !read_pem("--tls-key", files->key, &key_text, &key, error))
        return false;
    int result =
        gnutls_certificate_set_x509_key_mem(credentials->certificates, &certificate, &key, GNUTLS_X509_FMT_PEM);
    explicit_bzero(key.data, key.size);
    return result >= 0 ||
           fail(error, ERROR_INVALID,
                "--tls-cert: %.150s and %.150s are not a certificate and its unencrypted key, in PEM: %s",
                files->certificate, files->key, gnutls_strerror(result));
}

static bool load_authorities(struct credentials *credentials, const struct tls_files *files, struct error *error)
{
    AUTO_BUFFER text = {0};
    gnutls_datum_t list;
    return read_pem("--tls-client-ca", files->client_authorities, &text, &list, error) &&
           (gnutls_certificate_set_x509_trust_mem(credentials->certificates, &list, GNUTLS_X509_FMT_PEM) > 0 ||
            fail(error, ERROR_INVALID, "--tls-client-ca: %.300s holds no certificate in PEM",
                 files->client_authorities));
}

/* The system's policy, less the versions before 1.2. */
static bool choose_ciphers(struct credentials *credentials, struct error *error)
{
    int result = gnutls_priority_init2(&credentials->priority, "-VERS-TLS1.0:-VERS-TLS1.1:%SERVER_PRECEDENCE", NULL,
                                       GNUTLS_PRIORITY_INIT_DEF_APPEND);
    if (result < 0)
        credentials->priority = NULL;
    return result >= 0 || fail(error, ERROR_SYSTEM, "cannot start GnuTLS: %s", gnutls_strerror(result));
}

static struct credentials *read_credentials(const struct tls_files *files, struct error *error)
{
    struct credentials *fresh = allocate_zeroed(sizeof *fresh);
    fresh->references = 1;
    fresh->verifies_clients = files->client_authorities != NULL;
    while (gnutls_certificate_allocate_credentials(&fresh->certificates) < 0)
        allocate_draw_on_reserve();
    if (load_pair(fresh, files, error) && (!fresh->verifies_clients || load_authorities(fresh, files, error)) &&
        choose_ciphers(fresh, error))
        return fresh;
    release(fresh);
    return NULL;
}

bool tls_credentials_check(const struct tls_files *files, struct error *error)
{
    struct credentials *credentials = read_credentials(files, error);
    bool valid = credentials != NULL;
    release(credentials);
    return valid;
}

bool tls_credentials_load(struct error *error)
{
    struct credentials *fresh = read_credentials(&watched, error);
    if (!fresh)
        return false;
    release(current);
    current = fresh;
    return true;
}

void tls_credentials_reload(void)
{
    struct error error;
    bool loaded = tls_credentials_load(&error);
    struct buffer json = {0};
    audit_begin(&json, "reloadCertificates", loaded ? "done" : "failed");
    if (!loaded)
        json_string(&json, "detail", error.detail);
    audit_finish(&json);
}

static void on_library_message(gnutls_session_t session, const char *message)
{
    (void)session;
    log_verbose("GnuTLS: %.*s", (int)strcspn(message, "\n"), message);
}

void tls_credentials_watch(const struct tls_files *files)
{
    watched = *files;
    const char *paths[] = {files->certificate, files->key, files->client_authorities};
    watched_files_set(tls_credentials_reload, paths, COUNT_OF(paths));
    gnutls_global_set_audit_log_function(on_library_message);
}

void tls_credentials_close(void)
{
    release(current);
    current = NULL;
}

gnutls_session_t tls_session_create(int socket)
{
    /* An authority that also signs servers must not thereby let them in as clients. */
    static gnutls_typed_vdata_st for_clients = {GNUTLS_DT_KEY_PURPOSE_OID, (unsigned char *)GNUTLS_KP_TLS_WWW_CLIENT,
                                                0};
    gnutls_session_t session;
    if (gnutls_init(&session, GNUTLS_SERVER | GNUTLS_NONBLOCK | GNUTLS_NO_SIGNAL | GNUTLS_NO_TICKETS) < 0)
        return NULL;
    if (gnutls_priority_set(session, current->priority) < 0 ||
        gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, current->certificates) < 0) {
        gnutls_deinit(session);
        return NULL;
    }
    if (current->verifies_clients) {
        gnutls_certificate_server_set_request(session, GNUTLS_CERT_REQUIRE);
        gnutls_session_set_verify_cert2(session, &for_clients, 1, 0);
    }
    gnutls_transport_set_int(session, socket);
    gnutls_session_set_ptr(session, current);
    current->references++;
    return session;
}

void tls_session_destroy(gnutls_session_t session)
{
    struct credentials *credentials = gnutls_session_get_ptr(session);
    gnutls_deinit(session);
    release(credentials);
}

char *tls_session_subject(gnutls_session_t session)
{
    unsigned count = 0;
    const struct credentials *credentials = gnutls_session_get_ptr(session);
    const gnutls_datum_t *chain = credentials->verifies_clients ? gnutls_certificate_get_peers(session, &count) : NULL;
    gnutls_x509_crt_t certificate;
    if (count == 0 || gnutls_x509_crt_init(&certificate) < 0)
        return NULL;
    gnutls_datum_t name = {0};
    bool is_named = gnutls_x509_crt_import(certificate, chain, GNUTLS_X509_FMT_DER) >= 0 &&
                    gnutls_x509_crt_get_dn3(certificate, &name, 0) >= 0;
    char *subject = format_string("%.*s", LIMIT_SUBJECT_BYTES, is_named ? (char *)name.data : "");
    gnutls_free(name.data);
    gnutls_x509_crt_deinit(certificate);
    return subject;
}
