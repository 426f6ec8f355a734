/* Stacks as the API gives them. Any thread. */
#ifndef SERVER_STACKS_JSON_H
#define SERVER_STACKS_JSON_H

#include "server/base/buffer.h"
#include "server/stacks/store.h"

/* The members "stack" and "stack_truncated", into an object that has been begun. Awaits the names. */
void stack_write_json(struct buffer *json, struct stack_store *store, uint32_t number);

/* All of a frame's members but its address. */
void stack_frame_write_json(struct buffer *json, const struct stack_frame *frame);

#endif
