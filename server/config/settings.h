/* What the flags, the variables and the config file say together, and which of them said it. For the loop's thread. */
#ifndef SERVER_CONFIG_SETTINGS_H
#define SERVER_CONFIG_SETTINGS_H

#include "server/config/file.h"
#include "server/config/options.h"

/* A later one wins, also over a whole list. */
enum setting_source {
    SOURCE_DEFAULT,
    SOURCE_FILE,
    SOURCE_VARIABLE,
    SOURCE_FLAG,
};

struct setting {
    enum setting_source source;
    unsigned line;   /* the first in the file, also if it was overruled; else 0 */
    text_list texts; /* its own copies */
};

struct settings {
    struct server_options values;
    struct setting given[MAX_SERVER_OPTIONS]; /* in the order of the table */
    struct config_file file;                  /* empty if there is none */
};

/*
 * Checks the form of every value, session and trigger. `flags` has a list for each row of the table. `path` may be
 * NULL, and is kept. NULL on error.
 */
struct settings *settings_read(const text_list *flags, const char *path, struct error *error);
void settings_free(struct settings *settings);

/* If the error begins with an option's flag, makes it name the variable or the line that gave the value. */
void settings_locate(const struct settings *settings, struct error *error);

bool settings_differ(const struct settings *one, const struct settings *other, const struct server_option *option);

/* Puts back the running values of the options that cannot change live, and lists their keys in `kept`. */
void settings_keep_fixed(struct settings *fresh, const struct settings *running, struct buffer *kept);

static inline const struct setting *settings_of(const struct settings *settings, const struct server_option *option)
{
    return &settings->given[option - server_option_table];
}

#endif
