/* What the command line chose. main.c sets it before anything runs. */
#ifndef JIT_SETTINGS_H
#define JIT_SETTINGS_H

#include "compiler/compiler.h"

enum mode {
    MODE_TIERED,
    MODE_INTERPRETED,
    MODE_BASELINE,
    MODE_OPTIMIZED
};

struct settings {
    enum mode mode;
    bool copies_barriers;
    bool is_gentle;   /* running() sleeps, to use a tenth of a core */
    uint32_t seconds; /* until running() turns false; 0: never */
    uint32_t hot;     /* calls and loop turns that make a method hot */
    uint32_t nursery; /* allocations between collections */
    struct compiler_options compiler;
    const char *profile_to_load, *profile_to_save; /* may be NULL */
};

extern struct settings settings;

#endif
