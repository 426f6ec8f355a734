/*
 * Records as lines for people: the format `text`, and what `tail` shows. A line that is no event begins with "-- ", or
 * is indented and holds a frame. Nothing that a program wrote can move the cursor, reorder the line or start another.
 */
#ifndef SERVER_EXPORTS_TEXT_H
#define SERVER_EXPORTS_TEXT_H

#include "server/sessions/stream.h"

/* How a stream's lines of these kinds begin. They have no colour. */
#define TEXT_WARNING "-- warning: "
#define TEXT_END "-- end: "

struct stream_encoding *text_encoding_create(bool color);

#endif
