/* How two results of one compilation differ. Any thread. */
#ifndef SERVER_REPLAY_COMPARE_H
#define SERVER_REPLAY_COMPARE_H

#include "server/base/buffer.h"
#include "server/collections/context.h"

/* Appends a copy of the code in which every relocated byte is 0. */
void result_mask_code(const struct result *result, struct buffer *code);

/* Both have code. Appends words for each way in which they differ, and nothing if they do not. */
void results_compare(const struct result *base, const struct result *result, struct buffer *words);

#endif
