/* The commands of `ringside collection`, and how they walk through a collection. */
#ifndef SERVER_CLI_COLLECTION_H
#define SERVER_CLI_COLLECTION_H

#include "server/cli/options.h"
#include "server/collections/reader.h"

/* clang-format off */
#define EACH_COLLECTION_COMMAND(COMMAND) \
    COMMAND(list, "List the contexts") \
    COMMAND(show, "Describe a collection and check all of it, or show one context") \
    COMMAND(merge, "Join collections") \
    COMMAND(dedup, "Keep one of each set of contexts that ask the same of a compiler") \
    COMMAND(filter, "Keep the contexts that match") \
    COMMAND(thin, "Drop the recorded results, and keep what a replay needs") \
    COMMAND(extract, "Take out one context, as a reproducer")
/* clang-format on */

#define DECLARE_COLLECTION_COMMAND(name, summary) \
    int collection_##name(int argc, char **argv); \
    extern const struct command_line collection_##name##_line;
EACH_COLLECTION_COMMAND(DECLARE_COLLECTION_COMMAND)

/* Which contexts a command takes. All zeros takes all. */
struct context_choice {
    const char *numbers;
    const char *name;
    const char *compiler;
    const char *target;
    const char *outcomes;
    const char *every;
    bool is_inverted;
};

/* clang-format off */
#define CHOICE_OPTIONS(choice) \
    {"context", "NUMBERS", "Only these, such as 7 or 1-20,35", .text = &(choice).numbers}, \
    {"name", "PATTERN", "Only those whose name matches", .text = &(choice).name}, \
    {"compiler", "PATTERN", "Only those of this compiler", .text = &(choice).compiler}, \
    {"target", "PATTERN", "Only those for this target", .text = &(choice).target}, \
    {"outcome", "LIST", "Only those that ended so; join several with commas", .text = &(choice).outcomes, \
     .choices = "compiled failed crashed unfinished"}, \
    {"every", "N", "Only the first of every N that match", .text = &(choice).every}, \
    {"invert", NULL, "All the others instead", .flag = &(choice).is_inverted}
/* clang-format on */

struct walk {
    struct context_choice choice;
    bool checks_side_files;
    void (*visit)(struct walk *walk, const struct context *context);

    struct collection_reader reader;
    uint64_t lost;
    uint64_t matches;
};

/* Each of these prints its errors, and returns an exit status. Only a walk that opened with 0 is closed. */
int walk_open(struct walk *walk, const char *path);

/* Visits every chosen context that is whole, and names the rest on standard error; then the status is 1. */
int walk_run(struct walk *walk);

/* The same for one context, whose number the user gave as an operand. */
int walk_to_one(struct walk *walk, const char *number);

#endif
