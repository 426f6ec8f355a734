/* A program's text made safe for a terminal. What is written is also the inside of a JSON string. Any thread. */
#ifndef SERVER_EXPORTS_ESCAPE_H
#define SERVER_EXPORTS_ESCAPE_H

#include "server/base/buffer.h"

/* The caller reserves JSON_STRING_ROOM. */
char *escape_put(char *at, const uint8_t *from, size_t length);
void escape_append(struct buffer *out, const char *text);

#endif
