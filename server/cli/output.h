/* Where a command writes a file: standard output, or a path that appears only once the file is whole. */
#ifndef SERVER_CLI_OUTPUT_H
#define SERVER_CLI_OUTPUT_H

#include "server/cli/options.h"
#include "server/exports/exporter.h"

/* Rows for a command's table of options. */
#define COLOR_OPTION(variable)                                                            \
    {                                                                                     \
        "color", "WHEN", "Colour text; by default on a terminal, unless NO_COLOR is set", \
            .text = &(variable), .choices = "auto always never"                           \
    }
#define OUTPUT_OPTION(variable)                                                                            \
    {                                                                                                      \
        "output", "FILE", "Write this file instead of standard output", .text = &(variable), .letter = 'o' \
    }

/* `choice` is the value of --color, and `path` that of --output; either may be NULL. */
bool output_choose_color(const char *choice, const char *path, bool *color, struct error *error);

struct output {
    int fd;
    const char *name;
    char *path;
    char *temporary; /* NULL if it is written in place */
    bool on_terminal;
    bool is_file; /* only then is progress shown: at the end of a pipe there may be a pager, which has the terminal */
    uint64_t bytes;
};

/* NULL and "-" are standard output. A terminal is refused what is binary. */
bool output_open(struct output *output, const char *path, bool binary, struct error *error);
bool output_write(struct output *output, const void *bytes, size_t size, struct error *error);

/* Unless `whole`, it leaves no file, keeps `error` as it is, and is false. */
bool output_close(struct output *output, bool whole, struct error *error);

/* A signal handler that removes the unfinished file, and ends the process. For a command that has its own first. */
void output_remove_and_end(int number);

/* Runs the exporter to its end, and shows progress. Hold no lock. */
bool export_to_file(struct exporter *exporter, const char *path, struct error *error);

#endif
