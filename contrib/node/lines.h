/*
 * Line tables for one isolate's optimised code. Only the isolate's own thread may call.
 *
 * V8 gives a source offset for each stretch of code, but not the function that it belongs to, and an inlined one may
 * come from another file. So this module remembers the offsets of each function's bytecode, and gives a line only for
 * those. Inlined code gets none.
 */
#ifndef NODE_ADAPTER_LINES_H
#define NODE_ADAPTER_LINES_H

#include "names.h"

struct lines;

struct lines *lines_create(void);
void lines_destroy(struct lines *lines);

/* V8 lists a piece of code's positions just before it reports the code. */
void lines_start_positions(struct v8_code_event *event);
void lines_add_position(const struct v8_code_event *event);
void lines_end_positions(struct lines *lines, const struct v8_code_event *event); /* `lines` may be NULL */

void lines_remember_bytecode(struct lines *lines, const struct v8_code_event *event, const struct code_name *name);

/* Call for each piece of machine code. Returns rows to free, which point into `name`, or NULL. */
struct ringside_code_line *lines_build(struct lines *lines, const struct v8_code_event *event,
                                       const struct code_name *name, size_t *count);

#endif
