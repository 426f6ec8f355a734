/* The lines of a config file, as sections of keys and values. What they mean is for sections.h. */
#ifndef SERVER_CONFIG_FILE_H
#define SERVER_CONFIG_FILE_H

#include "server/base/allocate.h"
#include "server/base/buffer.h"
#include "server/base/error.h"

struct config_entry {
    unsigned line;
    const char *key; /* in lower case, with `_` for `-` */
    const char *value;
};

enum section_kind {
    SECTION_SERVER,
    SECTION_SESSION,
    SECTION_TRIGGER,
};

struct config_section {
    unsigned line;
    enum section_kind kind;
    const char *name; /* empty for the server's */
    ARRAY_OF(struct config_entry) entries;
};

struct config_file {
    const char *path;
    struct buffer text; /* holds all the strings */
    ARRAY_OF(struct config_section) sections;
};

/* Keeps `path`. Free it also on failure. */
bool config_file_read(struct config_file *file, const char *path, struct error *error);
void config_file_free(struct config_file *file);

/* Always false: sets an error that names the file and the line. An argument may be the error's own detail. */
PRINTF_LIKE(4)
bool config_fail(const struct config_file *file, unsigned line, struct error *error, const char *format, ...);

/* Takes true, yes, on, and their opposites. */
bool config_read_boolean(const char *text, bool *value);

#endif
