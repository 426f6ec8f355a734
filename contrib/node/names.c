#include "names.h"

#include <stdlib.h>

/* V8 cuts a name to its buffer, which has had both of these sizes. */
#define SHORT_BUFFER 512
#define LONG_BUFFER 4096

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static uint64_t hash(const char *text)
{
    uint64_t value = 0xcbf29ce484222325; /* FNV-1a */
    for (; *text; text++)
        value = (value ^ (uint8_t)*text) * 0x100000001b3;
    return value ? value : 1;
}

/* "o" marks code entered in the middle of a loop, and "'" code specialised for one closure. */
static const char *parse_tier(struct code_name *name, const char *at)
{
    static const char marks[] = "~^+*";
    static const char *const tiers[] = {"ignition", "sparkplug", "maglev", "turbofan"};
    const char *mark = at + (*at == 'o');
    const char *found = *mark ? strchr(marks, *mark) : NULL;
    if (!found)
        return at;
    name->tier = tiers[found - marks];
    return mark + 1 + (mark[1] == '\'');
}

/* The colon of a ":123" that ends at `end`, or NULL. */
static const char *number_before(const char *start, const char *end)
{
    const char *at = end;
    while (at > start && at[-1] >= '0' && at[-1] <= '9')
        at--;
    return at < end && at > start && at[-1] == ':' ? at - 1 : NULL;
}

/* A function's name and its file's may both hold spaces, so look for the space that a path or a URL follows. */
static const char *find_file(const char *start, const char *end)
{
    const char *last = end;
    for (const char *at = start; at < end; at++) {
        if (*at != ' ')
            continue;
        last = at + 1;
        const char *scheme_end = last + strspn(last, "abcdefghijklmnopqrstuvwxyz");
        if (*last == '/' || (scheme_end > last && scheme_end < end && *scheme_end == ':'))
            break;
    }
    return last;
}

/* Node 18 gives ":line", and later ones ":line:column". */
static void parse_place(struct code_name *name, const char *function)
{
    const char *colon = number_before(function, function + strlen(function));
    if (!colon)
        return;
    const char *earlier = number_before(function, colon);
    colon = earlier ? earlier : colon;
    const char *file = find_file(function, colon);
    memcpy(name->file, file, (size_t)(colon - file));
    name->file[colon - file] = '\0';
    name->line = (uint32_t)strtoul(colon + 1, NULL, 10);
}

static void copy_text(struct code_name *name, const char *bytes, size_t length)
{
    length = length < sizeof name->text ? length : sizeof name->text - 1;
    memcpy(name->text, bytes, length);
    name->text[length] = '\0';
}

void code_name_parse(struct code_name *name, const struct v8_code_event *event)
{
    copy_text(name, event->name.bytes, event->name.length);
    name->file[0] = '\0';
    name->line = 0;
    name->function_id = 0;
    name->tier = NULL;
    name->kind = RINGSIDE_CODE_METHOD;
    name->builtin = starts_with(name->text, "Builtin:") || starts_with(name->text, "BytecodeHandler:");

    const char *tag_end = strchr(name->text, ':');
    if (event->code_type == V8_WASM_CODE) {
        const char *suffix = strrchr(name->text, '-');
        if (suffix && (strcmp(suffix, "-liftoff") == 0 || strcmp(suffix, "-turbofan") == 0))
            name->tier = suffix + 1;
        else
            name->kind = RINGSIDE_CODE_HELPER;
    } else if (starts_with(name->text, "RegExp")) {
        name->tier = "regexp";
    } else if (name->builtin || !event->script || !tag_end) {
        name->kind = RINGSIDE_CODE_HELPER;
    } else {
        const char *function = parse_tier(name, tag_end + 1);
        name->function_id = hash(function);
        if (event->name.length != SHORT_BUFFER && event->name.length < LONG_BUFFER)
            parse_place(name, function);
    }
}
