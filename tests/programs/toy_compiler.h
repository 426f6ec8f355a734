/*
 * A compiler that does as its input says, for the tests of collections. toy_host.c records it, and toy_plugin.c
 * replays it. The input is words, each a verb or VERB:ARGUMENT:
 *
 *   emit:TEXT  pad:N  ask:NAME  file:PATH  option:NAME   add that, or what it gives, to the code
 *   address:TARGET    adds a relocation, over bytes that differ in each process
 *   probe:KIND  output:NAME  fail:WHY  crash  hang  exit  say:TEXT
 *   if:NAME  unless:NAME     the next word counts only if that option or environment variable is set, or is not
 */
#ifndef TESTS_PROGRAMS_TOY_COMPILER_H
#define TESTS_PROGRAMS_TOY_COMPILER_H

#include <ringside_replay.h>
#include <stdio.h>

struct toy_runtime {
    void (*ask)(struct toy_runtime *runtime, const char *name, FILE *code);
    void (*file)(struct toy_runtime *runtime, const char *path, FILE *code);
    void (*finish)(struct toy_runtime *runtime, const struct ringside_compilation_result *result);
};

void toy_compile(struct toy_runtime *runtime, const struct ringside_compilation_input *input);

#endif
