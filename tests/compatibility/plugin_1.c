/* A plug-in for the first release, frozen. Its code is a byte from each thing that compiler_1.c records. */
#include <ringside_replay.h>

static void compile(struct ringside_replay *replay)
{
    const void *answer, *contents;
    size_t size;
    if (replay->query(replay, "third", "key", 3, &answer, &size) < 0 ||
        replay->file(replay, "fourth.h", &contents, &size) < 0)
        return;
    const char *sources[] = {replay->option(replay, "first"), replay->input->bytes, answer, contents};
    char code[] = {*sources[0], *sources[1], *sources[2], *sources[3]};
    struct ringside_compilation_result result = {.size = sizeof result, .code = code, .code_size = sizeof code};
    replay->finish(replay, &result);
}

const struct ringside_plugin ringside_plugin = {
    .abi = 1,
    .size = sizeof ringside_plugin,
    .compiler = "old",
    .compile = compile,
};
