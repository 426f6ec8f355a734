/* libtcc as a plug-in for `ringside replay`: its world is the collection, and it reads no real file. */
#include "compile.h"

struct replayed_world {
    struct world world;
    struct ringside_replay *replay;
};

static bool read_file(struct world *world, const char *path, struct bytes *contents)
{
    struct ringside_replay *replay = ((struct replayed_world *)world)->replay;
    const void *start;
    int error = replay->file(replay, path, &start, &contents->size);
    contents->start = start;
    return error == 0;
}

static bool ask(struct world *world, const char *query, struct bytes *answer)
{
    struct ringside_replay *replay = ((struct replayed_world *)world)->replay;
    const void *start;
    int error = replay->query(replay, query, NULL, 0, &start, &answer->size);
    answer->start = start;
    return error == 0;
}

static void compile(struct ringside_replay *replay)
{
    struct replayed_world world = {{read_file, ask}, replay};
    struct bytes input = {replay->input->bytes, replay->input->byte_count};
    struct compilation compilation;
    compile_source(&compilation, &world.world, input, replay->option(replay, OPTION_FLAGS));
    replay->finish(replay, &compilation.result);
    compilation_free(&compilation);
}

const struct ringside_plugin ringside_plugin = {
    .abi = RINGSIDE_PLUGIN_ABI,
    .size = sizeof ringside_plugin,
    .compiler = COMPILER_NAME,
    .compile = compile,
    .option_names = (const char *const[]){OPTION_FLAGS, NULL},
};
