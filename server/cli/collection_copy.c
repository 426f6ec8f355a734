/* The commands of `ringside collection` that write a collection: merge, dedup, filter, thin and extract. */
#include <inttypes.h>

#include "server/cli/collection.h"
#include "server/cli/output.h"
#include "server/collections/unpack.h"
#include "server/collections/writer.h"
#include "server/json/writer.h"

/* clang-format off */
#define COMMON_OPTIONS \
    {"output", "FILE", "The collection to write; it may replace an input", .text = &copy.output, .letter = 'o'}, \
    {"json", NULL, "Print the counts as JSON", .flag = &copy.as_json}
/* clang-format on */

static void copy_context(struct walk *walk, const struct context *context);

static struct {
    const char *output;
    const char *folder;
    bool drops_duplicates;
    bool drops_results;
    bool as_json;

    struct walk walk;
    struct collection_writer writer;
    struct digest_set identities;
    uint64_t read, lost, dropped;
    bool failed_to_unpack;
} copy = {.walk = {.checks_side_files = true, .visit = copy_context}};

const struct command_line collection_merge_line = {
    .operands = "FILE...",
    .max_operands = INT32_MAX,
    .description = "Joins collections, in the order given. Each side file is stored once.",
    .options =
        (const struct option_spec[]){
            COMMON_OPTIONS,
            {"dedup", NULL, "Also remove duplicates", .flag = &copy.drops_duplicates},
            {"thin", NULL, "Also drop the recorded results", .flag = &copy.drops_results},
            {0},
        },
};

const struct command_line collection_dedup_line = {
    .operands = "FILE",
    .max_operands = 1,
    .description =
        "Keeps the first of the contexts that have the same compiler, target, input, options, queries, side\n"
        "files and outcome. Their names may differ.",
    .options = (const struct option_spec[]){COMMON_OPTIONS, {0}},
};

const struct command_line collection_filter_line = {
    .operands = "FILE",
    .max_operands = 1,
    .description = "Keeps the contexts that match every option given, and their side files. They are numbered anew.",
    .options = (const struct option_spec[]){COMMON_OPTIONS, CHOICE_OPTIONS(copy.walk.choice), {0}},
};

const struct command_line collection_thin_line = {
    .operands = "FILE",
    .max_operands = 1,
    .description =
        "Drops the recorded code and other results. `diff` needs none; `replay` then finds failures, and no\n"
        "differences.",
    .options = (const struct option_spec[]){COMMON_OPTIONS, {0}},
};

const struct command_line collection_extract_line = {
    .operands = "FILE NUMBER",
    .max_operands = 2,
    .description = "Takes out one context with its side files: as a collection to replay, as plain files, or both.",
    .options =
        (const struct option_spec[]){
            COMMON_OPTIONS,
            {"output-dir", "DIR", "Write its input, code, outputs and side files there", .text = &copy.folder},
            {0},
        },
};

static void write_context(struct collection_reader *reader, const struct context *context)
{
    for (size_t i = 0; i < context->files.count; i++) {
        const struct digest *digest = context->files.items[i].digest;
        struct slice contents;
        if (digest && collection_read_file(reader, digest, &contents))
            collection_writer_add_file(&copy.writer, digest, contents);
    }
    const struct result *result = &context->result;
    AUTO_BUFFER thinned = {0};
    if (copy.drops_results) {
        buffer_append(&thinned, context->parts.bytes, context->parts.size - result->parts.size);
        uint8_t *at = (uint8_t *)buffer_reserve(&thinned, part_end_size(result->reason));
        buffer_end_at(&thinned, (char *)part_end_put(at, result->outcome, result->reason));
    }
    collection_writer_add(&copy.writer, context->name, copy.drops_results ? slice_of(&thinned) : context->parts);
}

static void copy_context(struct walk *walk, const struct context *context)
{
    struct digest identity = copy.drops_duplicates ? context_identity(context) : (struct digest){0};
    if (copy.output && (!copy.drops_duplicates || digest_set_add(&copy.identities, &identity)))
        write_context(&walk->reader, context);
    struct error error;
    if (copy.folder && (copy.failed_to_unpack = !context_unpack(&walk->reader, context, copy.folder, &error)))
        log_line("%s", error.detail);
}

/* `number` is NULL unless one context is extracted. `*is_usable`: what was read is worth keeping. */
static int read_input(const char *path, const char *number, bool *is_usable)
{
    int status = walk_open(&copy.walk, path);
    *is_usable = status == EXIT_SUCCESS;
    if (!*is_usable)
        return status;
    status = number ? walk_to_one(&copy.walk, number) : walk_run(&copy.walk);
    *is_usable = status != EXIT_USAGE && !(number && copy.walk.lost > 0);
    copy.read += copy.walk.reader.index.contexts;
    copy.lost += copy.walk.lost;
    copy.dropped += number ? 0 : copy.walk.reader.index.dropped;
    collection_close(&copy.walk.reader);
    return copy.failed_to_unpack ? EXIT_FAILURE : status;
}

static void print_counts(void)
{
    const struct collection_writer *writer = &copy.writer;
    if (copy.output)
        log_line("%s has %" PRIu64 " of %" PRIu64 " contexts, %" PRIu64 " side files, %" PRIu64 " bytes", copy.output,
                 writer->contexts, copy.read, writer->side_files, writer->bytes);
    if (!copy.as_json)
        return;
    AUTO_BUFFER json = {0};
    json_begin_object(&json, NULL);
    json_string(&json, "output", copy.output);
    json_unsigned(&json, "read", copy.read);
    json_unsigned(&json, "lost", copy.lost);
    json_unsigned(&json, "contexts", writer->contexts);
    json_unsigned(&json, "side_files", writer->side_files);
    json_unsigned(&json, "bytes", writer->bytes);
    print_json(&json);
}

static int report_failure(const struct error *error)
{
    log_line("%s", error->detail);
    return EXIT_FAILURE;
}

static int copy_all(char **paths, int count, const char *number)
{
    if (count == 0)
        return usage_error("name a collection");
    if (!copy.output)
        return usage_error("name the collection to write, with --output");
    if (copy.as_json && strcmp(copy.output, "-") == 0)
        return usage_error("--json and the collection cannot both go to standard output");
    struct output file;
    struct error error;
    if (!output_open(&file, copy.output, true, &error))
        return report_failure(&error);
    collection_writer_open(&copy.writer, file.fd);
    int status = EXIT_SUCCESS;
    bool is_usable = true;
    for (int i = 0; i < count && is_usable; i++) {
        int outcome = read_input(paths[i], number, &is_usable);
        status = MAX(status, outcome);
    }
    digest_set_free(&copy.identities);
    int cause = collection_writer_close(&copy.writer, copy.dropped);
    if (cause)
        error_set(&error, ERROR_SYSTEM, "cannot write %s: %s", copy.output, strerror(cause));
    if (output_close(&file, is_usable && !cause, &error))
        print_counts();
    else if (is_usable)
        status = report_failure(&error);
    return status;
}

static int parse_and_copy(int argc, char **argv, const struct command_line *line)
{
    int first = options_parse(argc, argv, line);
    return copy_all(argv + first, argc - first, NULL);
}

int collection_merge(int argc, char **argv)
{
    return parse_and_copy(argc, argv, &collection_merge_line);
}

int collection_dedup(int argc, char **argv)
{
    copy.drops_duplicates = true;
    return parse_and_copy(argc, argv, &collection_dedup_line);
}

int collection_filter(int argc, char **argv)
{
    return parse_and_copy(argc, argv, &collection_filter_line);
}

int collection_thin(int argc, char **argv)
{
    copy.drops_results = true;
    return parse_and_copy(argc, argv, &collection_thin_line);
}

int collection_extract(int argc, char **argv)
{
    int first = options_parse(argc, argv, &collection_extract_line);
    if (argc - first != 2)
        return usage_error("name a collection, and the number of a context");
    if (!copy.output && !copy.folder)
        return usage_error("say where it goes, with --output or --output-dir");
    if (copy.output)
        return copy_all(argv + first, 1, argv[first + 1]);
    bool is_usable;
    int status = read_input(argv[first], argv[first + 1], &is_usable);
    if (is_usable)
        print_counts();
    return status;
}
