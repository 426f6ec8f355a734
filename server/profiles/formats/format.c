#include "server/profiles/formats/format.h"

#include "server/base/parse.h"

/* An extension comes before any that it ends in. */
static const struct profile_format formats[] = {
    {"pprof", "application/octet-stream", ".pb.gz", profile_write_pprof, true},
    {"speedscope", "application/json", ".speedscope.json", profile_write_speedscope, true},
    {"folded", "text/plain; charset=utf-8", ".folded", profile_write_folded, false},
    {"json", "application/json", ".json", profile_write_json, true},
};

const struct profile_format *profile_format_parse(const char *field, const char *text, struct error *error)
{
    const char *names[COUNT_OF(formats)];
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        names[i] = formats[i].name;
    int index = 0;
    return !text || parse_choice(field, text, names, COUNT_OF(names), &index, error) ? &formats[index] : NULL;
}

const struct profile_format *profile_format_of_file(const char *path)
{
    for (size_t i = 0, length = strlen(path); i < COUNT_OF(formats); i++) {
        size_t extension = strlen(formats[i].extension);
        if (length >= extension && strcmp(path + length - extension, formats[i].extension) == 0)
            return &formats[i];
    }
    return NULL;
}
