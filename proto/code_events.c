#include "proto/code_events.h"

/* clang-format off */
#define RANGE_FIELDS \
    {RINGSIDE_TYPE_PTR, "start"}, {RINGSIDE_TYPE_U64, "size"}, {RINGSIDE_TYPE_STR, "name"}, \
    {RINGSIDE_TYPE_STR, "kind"}, {RINGSIDE_TYPE_STR, "heap"}, {RINGSIDE_TYPE_BOOL, "precompiled"}, \
    {RINGSIDE_TYPE_STR, "tier"}, {RINGSIDE_TYPE_STR, "module"}, {RINGSIDE_TYPE_U64, "method_id"}

#define CODE_EVENT(name, id, fields) \
    [id] = {CODE_PROVIDER, name, id, RINGSIDE_LEVEL_INFO, KEYWORD_JIT | KEYWORD_PRECOMPILED, COUNT_OF(fields), fields, \
            ROLE_EVENT, RINGSIDE_CLOCK_PRECISE}
/* clang-format on */

static const struct ringside_field range_fields[] = {RANGE_FIELDS};
static const struct ringside_field move_fields[] = {RANGE_FIELDS, {RINGSIDE_TYPE_PTR, "from"}};
static const struct ringside_field present_fields[] = {RANGE_FIELDS, {RINGSIDE_TYPE_STR, "phase"}};
static const struct ringside_field complete_fields[] = {
    {RINGSIDE_TYPE_U64, "count"}, {RINGSIDE_TYPE_STR, "phase"}, {RINGSIDE_TYPE_BOOL, "uncertain"}};

static const struct schema schemas[] = {
    CODE_EVENT("load", CODE_EVENT_LOAD, range_fields),
    CODE_EVENT("unload", CODE_EVENT_UNLOAD, range_fields),
    CODE_EVENT("move", CODE_EVENT_MOVE, move_fields),
    CODE_EVENT("present", CODE_EVENT_PRESENT, present_fields),
    CODE_EVENT("rundown_complete", CODE_EVENT_RUNDOWN_COMPLETE, complete_fields),
};

const struct schema *code_event_schema(enum code_event_id id)
{
    return &schemas[id];
}

uint64_t code_event_keywords(enum ringside_code_kind kind, unsigned flags)
{
    return kind != RINGSIDE_CODE_METHOD ? KEYWORD_JIT | KEYWORD_PRECOMPILED
           : flags & CODE_PRECOMPILED   ? KEYWORD_PRECOMPILED
                                        : KEYWORD_JIT;
}

uint8_t *code_event_put_text(uint8_t *at, const char *text)
{
    size_t length = text ? strlen(text) : 0;
    return text ? put_bytes(put_number(at, length, 4), text, length) : put_number(at, NULL_LENGTH, 4);
}

uint8_t *code_event_put_range(uint8_t *at, struct span place, enum ringside_code_kind kind, unsigned flags,
                              const char *heap, const struct code_description *description)
{
    at = put_number(put_number(at, place.start, 8), place.size, 8);
    at = code_event_put_text(at, code_name(description));
    at = code_event_put_text(at, code_kind_names[kind]);
    at = code_event_put_text(at, heap);
    at = put_number(at, (flags & CODE_PRECOMPILED) != 0, 1);
    at = code_event_put_text(code_event_put_text(at, code_tier(description)), code_module(description));
    return put_number(at, code_method_id(description), 8);
}

uint8_t *code_event_put_completion(uint8_t *at, uint64_t count, const char *phase, bool uncertain)
{
    return put_number(code_event_put_text(put_number(at, count, 8), phase), uncertain, 1);
}
