#include "server/exports/formats.h"

#include <strings.h>

#include "server/base/parse.h"

#define LIST_FORMAT(name) &name##_format,
static const struct export_format *const formats[] = {EACH_EXPORT_FORMAT(LIST_FORMAT)};

const struct export_format *export_format_named(const char *field, const char *name, struct error *error)
{
    const char *names[COUNT_OF(formats)];
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        names[i] = formats[i]->name;
    int index = 0;
    return !name || parse_choice(field, name, names, COUNT_OF(names), &index, error) ? formats[index] : NULL;
}

const struct export_format *export_format_of_path(const char *path)
{
    const char *dot = strrchr(path, '.');
    for (size_t i = 0; dot && i < COUNT_OF(formats); i++)
        if (strcasecmp(dot + 1, formats[i]->extension) == 0)
            return formats[i];
    return NULL;
}
