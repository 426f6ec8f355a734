#include "server/native/symbol.h"

#include <string.h>

static const char *take_string(const char **at)
{
    const char *text = *at;
    *at += strlen(text) + 1;
    return text[0] ? text : NULL;
}

struct native_frame native_frame_next(const char **frames)
{
    struct native_frame frame;
    memcpy(&frame.line, *frames, sizeof frame.line);
    *frames += sizeof frame.line;
    frame.function = take_string(frames);
    frame.file = take_string(frames);
    return frame;
}

/* Whether `fixed` bytes and then two strings lie before `end`. */
static bool has_record(const char *at, const char *end, size_t fixed)
{
    if ((size_t)(end - at) < fixed)
        return false;
    const char *first_end = at + fixed + strlen(at + fixed);
    return first_end < end && first_end + 1 + strlen(first_end + 1) < end;
}

bool native_symbols_parse(const char *reply, size_t size, struct native_symbol *symbols, size_t count)
{
    const char *at = reply, *end = reply + size;
    if (!has_record(at, end, 0))
        return false;
    const char *warning = take_string(&at), *build_id = take_string(&at);
    for (struct native_symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        if (!has_record(at, end, sizeof symbol->place))
            return false;
        memcpy(&symbol->place, at, sizeof symbol->place);
        at += sizeof symbol->place;
        symbol->name = take_string(&at);
        symbol->linkage_name = take_string(&at);
        symbol->build_id = build_id;
        symbol->warning = warning;
        symbol->frames = at;
        for (uint32_t i = 0; i < symbol->place.frame_count; i++) {
            if (!has_record(at, end, sizeof(uint32_t)))
                return false;
            native_frame_next(&at);
        }
    }
    return at == end;
}
