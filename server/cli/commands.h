/*
 * The one table of commands, from which --help, the man pages and the shells' completion are made. A command NAME
 * defines `command_NAME`, which takes its own name as argv[0] and returns the exit status, and `NAME_command_line`.
 */
#ifndef SERVER_CLI_COMMANDS_H
#define SERVER_CLI_COMMANDS_H

#include "server/cli/options.h"

#define PROGRAM_SUMMARY "Events and generated code from running processes, over HTTP and WebSocket"

/* clang-format off */
#define EACH_COMMAND(COMMAND) \
    COMMAND(serve, "Run the server") \
    COMMAND(demo, "Run sample workloads, and a server if there is none") \
    COMMAND(run, "Run a program with the agent, and its runtime's adapter") \
    COMMAND(attach, "Adopt a running process that has no agent") \
    COMMAND(ps, "List the processes that a server knows") \
    COMMAND(doctor, "Explain why a process does not show up, or cannot be profiled") \
    COMMAND(tail, "Print events as they happen") \
    COMMAND(pgo, "Show, save and merge the counters of a compiler") \
    COMMAND(sessions, "List sessions and recordings") \
    COMMAND(snapshot, "Save what a session holds as a recording") \
    COMMAND(download, "Save a session as a file, in one of several formats") \
    COMMAND(completion, "Print a shell's completion script") \
    COMMAND(collect, "Run a command, and record its compilations") \
    COMMAND(collection, "List, show, merge and trim collections of compilations") \
    COMMAND(replay, "Compile a collection again, with no runtime") \
    COMMAND(diff, "Compare two compilers, or two sets of options, on a collection") \
    COMMAND(profile, "Find where a process spends its time") \
    COMMAND(record, "Record events to a file") \
    COMMAND(print, "Print or convert a recording, with no server") \
    COMMAND(token, "Print the server's token") \
    /* The end. */
/* clang-format on */

#define DECLARE_COMMAND(name, summary)         \
    int command_##name(int argc, char **argv); \
    extern const struct command_line name##_command_line;
EACH_COMMAND(DECLARE_COMMAND)

/* Ends in an entry with no name. */
extern const struct command commands[];

/* `ringside --complete WORD…`, for the shells, and `ringside --write-manual DIR`, for the build. */
int complete_words(int count, char **words);
int write_manual(const char *folder);

#endif
