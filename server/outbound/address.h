/* Where a target's posts go and with which headers, checked; and keeping their secrets out of messages. Any thread. */
#ifndef SERVER_OUTBOUND_ADDRESS_H
#define SERVER_OUTBOUND_ADDRESS_H

#include <curl/curl.h>

#include "server/base/allocate.h"
#include "server/outbound/outbound.h"

struct outbound_address {
    char *base;  /* the URL up to its query */
    char *query; /* or NULL */
    char *shown;
    bool on_loopback;
    struct curl_slist *headers;
    ARRAY_OF(char *) secrets;
};

/* Free it also on failure. */
bool outbound_address_parse(struct outbound_address *address, const struct outbound_options *options,
                            struct error *error);
void outbound_address_free(struct outbound_address *address);

/* Both are to be freed. */
char *outbound_address_url(const struct outbound_address *address, const struct outbound_post *post);
struct curl_slist *outbound_address_headers(const struct outbound_address *address, const struct outbound_post *post);

/* Overwrites each secret in what a target has answered, since some quote the credentials that they refuse. */
void outbound_address_redact(const struct outbound_address *address, struct buffer *text);

#endif
