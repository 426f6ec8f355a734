/* The command line. */
#include "code/glue.h"
#include "code/loader.h"
#include "diagnostics.h"
#include "language/parser.h"
#include "runtime/collector.h"
#include "runtime/interpreter.h"
#include "runtime/profile.h"
#include "runtime/runtime.h"
#include "settings.h"
#include "support.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sysexits.h>

#define MAX_SETTING 1000000000u

extern const char demo_source[]; /* demo.spar, from demo.S */

struct settings settings = {.copies_barriers = true, .hot = 1000, .nursery = 16384};

static const char usage[] =
    "Usage: example-jit [OPTION]... FILE\n"
    "       example-jit [OPTION]... --demo | --seconds N\n"
    "Runs a Spar program, or the built-in workload, and tells Ringside of all the code that it generates.\n"
    "\n"
    "  --demo             use a tenth of a core, until killed\n"
    "  --seconds N        stop after N seconds\n"
    "  --mode MODE        tiered (default), interpreted, baseline or optimized\n"
    "  --no-barrier-copy  call the write barriers in this program's own text\n"
    "  --hot N            optimize a method after N calls and loop turns (default 1000)\n"
    "  --nursery N        collect garbage every N allocations (default 16384)\n"
    "  --option NAME=off  turn off instrument, inlining or profile_casts; may be repeated\n"
    "  --save-profile F   at exit, save what the baseline counted, with what was loaded\n"
    "  --load-profile F   optimize at once what was hot in that profile\n"
    "  --help             print this\n";

static uint32_t parse_number(const char *option, const char *text)
{
    char *end;
    unsigned long number = strtoul(text, &end, 10);
    if (isdigit((unsigned char)*text) && !*end && number >= 1 && number <= MAX_SETTING)
        return (uint32_t)number;
    fprintf(stderr, "example-jit: %s: \"%s\" is not a whole number from 1 to %u\n", option, text, MAX_SETTING);
    exit(EX_USAGE);
}

static enum mode parse_mode(const char *text)
{
    static const char *const names[] = {[MODE_TIERED] = "tiered",
                                        [MODE_INTERPRETED] = "interpreted",
                                        [MODE_BASELINE] = "baseline",
                                        [MODE_OPTIMIZED] = "optimized"};
    for (enum mode mode = 0; mode < COUNT_OF(names); mode++)
        if (strcmp(names[mode], text) == 0)
            return mode;
    fprintf(stderr, "example-jit: --mode: \"%s\" is not a mode; use tiered, interpreted, baseline or optimized\n",
            text);
    exit(EX_USAGE);
}

static void parse_compiler_option(const char *text)
{
    char name[32], setting[32];
    if (sscanf(text, "%31[^=]=%31s", name, setting) == 2 && compiler_option_set(&settings.compiler, name, setting))
        return;
    fprintf(stderr, "example-jit: --option: \"%s\" is not NAME=on or NAME=off, with one of these names:", text);
    for (enum compiler_option option = 0; option < OPTION_COUNT; option++)
        fprintf(stderr, " %s", compiler_option_names[option]);
    fputc('\n', stderr);
    exit(EX_USAGE);
}

/* Returns the file to run, or NULL for the built-in workload. */
static const char *parse_command_line(int count, char **arguments)
{
    static const struct option options[] = {
        {"demo", no_argument, NULL, 'd'},
        {"seconds", required_argument, NULL, 's'},
        {"mode", required_argument, NULL, 'm'},
        {"no-barrier-copy", no_argument, NULL, 'b'},
        {"hot", required_argument, NULL, 't'},
        {"nursery", required_argument, NULL, 'n'},
        {"option", required_argument, NULL, 'o'},
        {"save-profile", required_argument, NULL, 'S'},
        {"load-profile", required_argument, NULL, 'L'},
        {"help", no_argument, NULL, 'h'},
        {NULL, 0, NULL, 0},
    };
    for (int option; (option = getopt_long(count, arguments, "h", options, NULL)) != -1;) {
        switch (option) {
        case 'd':
            settings.is_gentle = true;
            break;
        case 's':
            settings.seconds = parse_number("--seconds", optarg);
            break;
        case 'm':
            settings.mode = parse_mode(optarg);
            break;
        case 'b':
            settings.copies_barriers = false;
            break;
        case 't':
            settings.hot = parse_number("--hot", optarg);
            break;
        case 'n':
            settings.nursery = parse_number("--nursery", optarg);
            break;
        case 'o':
            parse_compiler_option(optarg);
            break;
        case 'S':
            settings.profile_to_save = optarg;
            break;
        case 'L':
            settings.profile_to_load = optarg;
            break;
        case 'h':
            fputs(usage, stdout);
            exit(0);
        default:
            fputs(usage, stderr);
            exit(EX_USAGE);
        }
    }
    if (count - optind > 1 || (count == optind && !settings.is_gentle && !settings.seconds)) {
        fprintf(stderr, "example-jit: give one FILE, --demo or --seconds\n%s", usage);
        exit(EX_USAGE);
    }
    return arguments[optind];
}

static void parse_file(const char *path)
{
    static char source[MAX_SOURCE_BYTES + 1];
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(source, 1, sizeof source, file) : 0;
    if (!file || ferror(file))
        fail(0, "cannot read it: %s", strerror(errno));
    fclose(file);
    if (size > MAX_SOURCE_BYTES)
        fail(0, "a program has at most %d bytes", MAX_SOURCE_BYTES);
    parse_program(path, source, size);
}

int main(int count, char **arguments)
{
    const char *path = parse_command_line(count, arguments);
    fail_set_file(path ? path : "demo.spar");
    if (path)
        parse_file(path);
    else
        parse_program("demo.spar", demo_source, strlen(demo_source));

    diagnostics_start();
    runtime_start(__builtin_frame_address(0));
    collector_start(__builtin_frame_address(0));
    methods_start();
    profile_start();

    if (GLUE_EXISTS && settings.mode != MODE_INTERPRETED && loader_start())
        glue_enter(method_of_function(program.main));
    else
        interpret(&program.functions[program.main].body);

    if (fflush(stdout) != 0 || ferror(stdout))
        fail(0, "cannot write the output");
    return 0;
}
