/* The events of Ringside-Code. The server makes them for sessions, and the agent for listeners. Any thread. */
#ifndef PROTO_CODE_EVENTS_H
#define PROTO_CODE_EVENTS_H

#include "proto/code_change.h"
#include "proto/schema.h"
#include "proto/span_tree.h"

#define KEYWORD_JIT 0x10
#define KEYWORD_PRECOMPILED 0x20

#define CODE_EVENT_MAX_PAYLOAD (2 * RINGSIDE_MAX_CODE_NAME + 2 * RINGSIDE_MAX_NAME + 128)

enum code_event_id {
    CODE_EVENT_LOAD = 1,
    CODE_EVENT_UNLOAD,
    CODE_EVENT_MOVE,    /* a range, and then ptr `from` */
    CODE_EVENT_PRESENT, /* a range, and then str `phase` */
    CODE_EVENT_RUNDOWN_COMPLETE,
};

const struct schema *code_event_schema(enum code_event_id id);

/* The keywords that a range comes under. `flags` are of enum code_flag. */
uint64_t code_event_keywords(enum ringside_code_kind kind, unsigned flags);

/* These write fields of a payload, and return the place after them. */
uint8_t *code_event_put_range(uint8_t *at, struct span place, enum ringside_code_kind kind, unsigned flags,
                              const char *heap, const struct code_description *description);
uint8_t *code_event_put_text(uint8_t *at, const char *text);
uint8_t *code_event_put_completion(uint8_t *at, uint64_t count, const char *phase, bool uncertain);

#endif
