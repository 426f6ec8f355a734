/*
 * A host process that scenario tests direct: it reads a command a line from standard input, and answers each with one
 * line. Words are separated by spaces, and may hold %XX escapes.
 */
#ifndef TESTS_PROGRAMS_ACTOR_H
#define TESTS_PROGRAMS_ACTOR_H

#include <pthread.h>
#include <ringside.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

/* Declared in a header on purpose: all of the actor's files share one event of each name. */
RINGSIDE_PROVIDER(test, "Test-Events");
RINGSIDE_EVENT(test, numbered, 1, INFO, 0x1, (u64, thread), (u64, number));
RINGSIDE_EVENT(test, padded, 2, INFO, 0x1, (u64, thread), (u64, number), (str, text));
RINGSIDE_EVENT(test, detail, 3, VERBOSE, 0x2, (u32, value));
RINGSIDE_EVENT(test, alarm, 4, ERROR, 0x4, (str, text));
RINGSIDE_EVENT(test, plain, 5, WARNING, 0);
RINGSIDE_EVENT(test, blob, 6, INFO, 0x8, (bytes, data));

/* `words` are those after the command's name, and are "" beyond the last. The result is the answer. */
struct command {
    const char *name;
    long long (*run)(char **words);
};

extern const struct command event_commands[], code_commands[], host_commands[], pgo_commands[];

/* Only some actors have these, so that their providers are not in every test's sessions. */
extern __attribute__((weak)) const struct command span_commands[], listener_commands[], coarse_commands[];

/* And only tests/fault-actor has these. */
extern __attribute__((weak)) const struct command work_commands[], vandal_commands[], start_commands[];

static inline uint64_t number(const char *word)
{
    return strtoull(word, NULL, 0);
}

static inline void *address(const char *word)
{
    return (void *)(uintptr_t)number(word);
}

/* Runs `work` on that many threads, giving each its index, and waits for them. */
void run_threads(size_t count, void *(*work)(void *index));

#endif
