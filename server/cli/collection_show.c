/* The commands of `ringside collection` that print: list and show. */
#include <inttypes.h>
#include <stdio.h>

#include "server/cli/context_view.h"
#include "server/cli/progress.h"
#include "server/json/writer.h"

#define SHOWN_COMPILERS 64

static struct walk walk;
static bool as_json;

const struct command_line collection_list_line = {
    .operands = "FILE",
    .max_operands = 1,
    .description = "Lists the contexts that match every option given.",
    .options =
        (const struct option_spec[]){
            CHOICE_OPTIONS(walk.choice),
            {"json", NULL, "Print a JSON object for each, one a line", .flag = &as_json},
            {0},
        },
};

const struct command_line collection_show_line = {
    .operands = "FILE [NUMBER]",
    .max_operands = 2,
    .description = "Checks every context and side file of a collection, and describes it. Given a number, shows that\n"
                   "context: its options, queries, side files, PGO layout and code.",
    .options = (const struct option_spec[]){{"json", NULL, "Print JSON", .flag = &as_json}, {0}},
};

/* ---- list ---- */

static void list_context(struct walk *unused, const struct context *context)
{
    (void)unused;
    const struct result *result = &context->result;
    progress_clear();
    if (!as_json) {
        char size[24] = "-";
        if (result->has_code)
            snprintf(size, sizeof size, "%zu", result->code.size);
        print_line("%8" PRIu64 "  %-10s %8s %8zu %6zu  %s%s%s", context->number, outcome_names[result->outcome], size,
                   context->queries.count, context->files.count, context->name, result->reason[0] ? ": " : "",
                   result->reason);
        return;
    }
    AUTO_BUFFER json = {0};
    context_begin_json(&json, context);
    json_unsigned(&json, "input_bytes", context->input.size);
    json_unsigned(&json, "query_count", context->queries.count);
    json_unsigned(&json, "file_count", context->files.count);
    if (result->has_code) {
        json_unsigned(&json, "code_bytes", result->code.size);
        json_unsigned(&json, "pgo_entries", result_pgo_entry_count(result));
    }
    print_json(&json);
}

int collection_list(int argc, char **argv)
{
    int status = walk_open(&walk, argv[options_parse(argc, argv, &collection_list_line)]);
    if (status != EXIT_SUCCESS)
        return status;
    if (!as_json)
        printf("%8s  %-10s %8s %8s %6s  %s\n", "CONTEXT", "OUTCOME", "CODE", "QUERIES", "FILES", "NAME");
    walk.visit = list_context;
    walk.checks_side_files = true;
    status = walk_run(&walk);
    collection_close(&walk.reader);
    return status;
}

/* ---- A whole collection ---- */

static struct {
    uint64_t outcomes[OUTCOME_COUNT];
    uint64_t raw_bytes, code_bytes;
    uint64_t of_other_compilers; /* contexts whose compiler and target found no room below */
    size_t compiler_count;
    struct compiler_count {
        char *name;
        char *target;
        uint64_t contexts;
    } compilers[SHOWN_COMPILERS];
} census;

static void count_context(struct walk *unused, const struct context *context)
{
    (void)unused;
    census.outcomes[context->result.outcome]++;
    census.raw_bytes += context->parts.size;
    census.code_bytes += context->result.code.size;
    struct compiler_count *entry = census.compilers, *end = entry + census.compiler_count;
    while (entry < end && (strcmp(entry->name, context->compiler) != 0 || strcmp(entry->target, context->target) != 0))
        entry++;
    if (entry == census.compilers + SHOWN_COMPILERS) {
        census.of_other_compilers++;
        return;
    }
    if (entry == end)
        census.compilers[census.compiler_count++] =
            (struct compiler_count){copy_string(context->compiler), copy_string(context->target), 0};
    entry->contexts++;
}

static void print_census(const struct collection_index *index)
{
    const struct {
        const char *key;
        uint64_t value;
    } figures[] = {
        {"version", COLLECTION_VERSION},
        {"bytes", index->bytes},
        {"contexts", index->contexts - walk.lost},
        {outcome_names[OUTCOME_COMPILED], census.outcomes[OUTCOME_COMPILED]},
        {outcome_names[OUTCOME_FAILED], census.outcomes[OUTCOME_FAILED]},
        {outcome_names[OUTCOME_CRASHED], census.outcomes[OUTCOME_CRASHED]},
        {outcome_names[OUTCOME_UNFINISHED], census.outcomes[OUTCOME_UNFINISHED]},
        {"lost", walk.lost},
        {"dropped", index->dropped},
        {"side_files", index->files.count},
        {"context_bytes", census.raw_bytes},
        {"code_bytes", census.code_bytes},
    };
    AUTO_BUFFER json = {0};
    json_begin_object(&json, NULL);
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        json_unsigned(&json, figures[i].key, figures[i].value);
        if (!as_json)
            printf("%-14s %" PRIu64 "\n", figures[i].key, figures[i].value);
    }
    json_string(&json, "damage", index->damage);
    json_begin_array(&json, "compilers");
    for (const struct compiler_count *entry = census.compilers; entry < census.compilers + census.compiler_count;
         entry++) {
        json_begin_object(&json, NULL);
        json_string(&json, "name", entry->name);
        json_string(&json, "target", entry->target);
        json_unsigned(&json, "contexts", entry->contexts);
        json_end_object(&json);
        if (!as_json)
            print_line("%-14s %s, for %s: %" PRIu64, "compiler", entry->name, entry->target, entry->contexts);
    }
    json_end_array(&json);
    json_unsigned(&json, "of_other_compilers", census.of_other_compilers);
    if (as_json)
        print_json(&json);
    else if (census.of_other_compilers > 0)
        print_line("%-14s all others: %" PRIu64, "compiler", census.of_other_compilers);
}

int collection_show(int argc, char **argv)
{
    char **operands = argv + options_parse(argc, argv, &collection_show_line);
    int status = walk_open(&walk, operands[0]);
    if (status != EXIT_SUCCESS)
        return status;
    walk.checks_side_files = true;
    walk.visit = !operands[1] ? count_context : as_json ? context_print_json : context_print;
    status = operands[1] ? walk_to_one(&walk, operands[1]) : walk_run(&walk);
    if (!operands[1])
        print_census(&walk.reader.index);
    collection_close(&walk.reader);
    return status;
}
