/* Code as text, one instruction a line, by Capstone. For one thread. */
#ifndef SERVER_REPLAY_LISTING_H
#define SERVER_REPLAY_LISTING_H

#include "server/base/buffer.h"
#include "server/collections/context.h"

/* What cannot be disassembled, as for a target that Capstone does not know, is given as bytes. */
void listing_write(struct buffer *out, const char *target, const struct result *result);

/* The instructions that differ, in two columns, with a few around them. */
void listing_write_side_by_side(struct buffer *out, const char *target, const struct result *base,
                                const struct result *result);

#endif
