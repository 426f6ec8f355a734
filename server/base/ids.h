/* Ids for processes and sessions, and random bytes. Needs the state lock. */
#ifndef SERVER_BASE_IDS_H
#define SERVER_BASE_IDS_H

#include "proto/basics.h"

#define ID_BYTES 32

struct id {
    char text[ID_BYTES];
};

/* Such as "p7-k3v9q2xa". The last part is drawn anew by each server, so that no id comes back after a restart. */
struct id id_next(char kind);

/* Whether text from a file could be an id, and so is safe in JSON, URLs and paths. Any thread, as are the next two. */
bool id_is_sound(const char *text);

void random_bytes(void *bytes, size_t size);

/* Fills `text` with `length` random letters and digits, five bits each, and a NUL. */
void random_text(char *text, size_t length);

#endif
