/* A context as plain files in a folder, for people and other tools. */
#ifndef SERVER_COLLECTIONS_UNPACK_H
#define SERVER_COLLECTIONS_UNPACK_H

#include "server/collections/reader.h"

/*
 * Writes `input`, `code`, outputs/NAME and files/PATH. The names are untrusted: nothing is written outside `folder`,
 * through a link inside it, or over a file that exists.
 */
bool context_unpack(struct collection_reader *reader, const struct context *context, const char *folder,
                    struct error *error);

#endif
