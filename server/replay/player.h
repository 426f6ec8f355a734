/* One compiler plug-in, and playing the runtime's part to it from a recorded context. For a worker's one thread. */
#ifndef SERVER_REPLAY_PLAYER_H
#define SERVER_REPLAY_PLAYER_H

#include "server/collections/reader.h"

#define DETAIL_BYTES 320

/* A compiler, as the user asked for it. */
struct compiler_choice {
    const char *plugin; /* a path */
    ARRAY_OF(struct ringside_compiler_option) options;
    bool ignores_stored_options;
};

struct player {
    struct ringside_replay replay;
    const struct compiler_choice *choice;
    const struct ringside_plugin *plugin;

    /* What the last play gave. */
    struct buffer result;   /* as parts */
    const char *misconduct; /* how the plug-in broke the rules, or NULL */
    bool changed_options;
    int64_t duration;

    /* During a play. */
    struct collection_reader *reader;
    const struct context *context;
    struct ringside_compilation_input input;
    ARRAY_OF(struct ringside_compiler_option) options;
    struct question_log {
        size_t next;      /* the questions before it were asked in their recorded order */
        bool is_shuffled; /* one was not, and from then on `sorted` serves */
        ARRAY_OF(struct asked) sorted;
    } queries, files;
    char *missing;
};

/*
 * The path of a plug-in: `name` if it has a slash or names a file, else that of the plug-in which comes with Ringside
 * for that compiler. To be freed; NULL if there is none.
 */
char *plugin_find(const char *name, bool may_be_path);

/* Runs the plug-in's constructors. */
bool player_open(struct player *player, const struct compiler_choice *choice, struct error *error);
void player_close(struct player *player);

/* The first thing that the compiler asks for in vain is described in `missing` at once, in case it then crashes. */
void player_play(struct player *player, struct collection_reader *reader, const struct context *context,
                 char missing[DETAIL_BYTES]);

#endif
