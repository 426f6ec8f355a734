/* The server's certificate and key, and the authorities of its clients. For the loop's thread. */
#ifndef SERVER_TLS_CREDENTIALS_H
#define SERVER_TLS_CREDENTIALS_H

#include <gnutls/gnutls.h>

#include "server/base/error.h"

/* All are PEM. */
struct tls_files {
    const char *certificate; /* the server's own first, then its chain */
    const char *key;
    const char *client_authorities; /* NULL: clients need no certificate */
};

bool tls_credentials_check(const struct tls_files *files, struct error *error);

/* Names the files, and keeps the paths. From now on, a change to one is loaded for the connections that follow. */
void tls_credentials_watch(const struct tls_files *files);

/* Reading them at the start, and again, with a line in the audit trail. On failure the old ones stay in force. */
bool tls_credentials_load(struct error *error);
void tls_credentials_reload(void);

void tls_credentials_close(void);

/* A session that is ready for its handshake, or NULL. It keeps the credentials that it began with. */
gnutls_session_t tls_session_create(int socket);
void tls_session_destroy(gnutls_session_t session);

/* After the handshake: the subject of the client's verified certificate, to be freed; NULL if it showed none. */
char *tls_session_subject(gnutls_session_t session);

#endif
