#include "compiler/compiler.h"

#include <string.h>

const char *const compiler_option_names[OPTION_COUNT + 1] = {
    [OPTION_INSTRUMENT] = "instrument",
    [OPTION_INLINING] = "inlining",
    [OPTION_PROFILE_CASTS] = "profile_casts",
};

bool compiler_option_set(struct compiler_options *options, const char *name, const char *setting)
{
    static const char *const settings[] = {"on", "off", "1", "0", "true", "false"};
    for (enum compiler_option option = 0; option < OPTION_COUNT; option++) {
        for (size_t index = 0; index < sizeof settings / sizeof settings[0]; index++) {
            if (strcmp(compiler_option_names[option], name) == 0 && strcmp(settings[index], setting) == 0) {
                options->is_off[option] = index % 2;
                return true;
            }
        }
    }
    return false;
}
