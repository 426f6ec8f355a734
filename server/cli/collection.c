/* `ringside collection`: its table of commands, and their walk. */
#include "server/cli/collection.h"

#include <inttypes.h>

#include "proto/rule.h"
#include "server/base/limits.h"
#include "server/base/parse.h"
#include "server/cli/commands.h"
#include "server/cli/progress.h"
#include "server/collections/numbers.h"

#define COMMAND_ROW(name, summary) {#name, summary, collection_##name, &collection_##name##_line},

const struct command_line collection_command_line = {
    .description =
        "Reads and rewrites the files that `ringside collect` makes. From a damaged one every command takes\n"
        "each whole context, names the rest, and exits with 1.",
    .subcommands = (const struct command[]){EACH_COLLECTION_COMMAND(COMMAND_ROW){0}},
};

int command_collection(int argc, char **argv)
{
    return options_run_subcommand(argc, argv, &collection_command_line);
}

/* A context_choice, parsed. */
struct criteria {
    number_set numbers;
    unsigned outcomes; /* a bit for each */
    uint64_t every;
};

static bool parse_criteria(const struct walk *walk, struct criteria *criteria, struct error *error)
{
    const struct context_choice *choice = &walk->choice;
    *criteria = (struct criteria){.outcomes = choice->outcomes ? 0 : ~0U, .every = 1};
    AUTO_FREE char *outcomes = choice->outcomes ? copy_string(choice->outcomes) : NULL;
    int outcome;
    for (char *rest = outcomes, *word; (word = strsep(&rest, ",")); criteria->outcomes |= 1U << outcome)
        if (!parse_choice("--outcome", word, outcome_names, OUTCOME_COUNT, &outcome, error))
            return false;
    return (!choice->every ||
            parse_count("--every", choice->every, 1, LIMIT_COLLECTION_CONTEXTS, &criteria->every, error)) &&
           numbers_parse("--context", choice->numbers, walk->reader.index.contexts, &criteria->numbers, error);
}

static bool matches(const char *pattern, const char *text)
{
    return !pattern || glob_matches(pattern, text);
}

static bool is_chosen(struct walk *walk, const struct criteria *criteria, const struct context *context)
{
    const struct context_choice *choice = &walk->choice;
    bool is_match = numbers_from(&criteria->numbers, context->number).first == context->number &&
                    (criteria->outcomes >> context->result.outcome & 1) && matches(choice->name, context->name) &&
                    matches(choice->compiler, context->compiler) && matches(choice->target, context->target) &&
                    walk->matches++ % criteria->every == 0;
    return is_match != choice->is_inverted;
}

/* Returns how many it named. */
static uint64_t name_lost(struct walk *walk, uint64_t first, uint64_t last, const char *cause)
{
    const char *path = walk->reader.path, *name = collection_name_of(&walk->reader, first);
    progress_clear();
    if (name || first == last)
        log_line("%s: context %" PRIu64 "%s%s is lost: %s", path, first, name ? ", " : "", name ? name : "", cause);
    else
        log_line("%s: contexts %" PRIu64 " to %" PRIu64 " are lost: %s", path, first, last, cause);
    return name ? 1 : last - first + 1;
}

static void visit_range(struct walk *walk, const struct criteria *criteria, struct number_range range)
{
    for (uint64_t number = range.first, step; number <= range.last; number += step) {
        struct lost_run lost;
        const struct context *context = collection_read(&walk->reader, number, &lost);
        step = 1;
        progress_update(number);
        if (context && !is_chosen(walk, criteria, context))
            continue;
        if (context && walk->checks_side_files && context->files.count > 0)
            context = collection_read_whole(&walk->reader, number, &lost);
        if (context)
            walk->visit(walk, context);
        else
            walk->lost += step = name_lost(walk, number, MIN(lost.last, range.last), lost.cause);
    }
}

int walk_open(struct walk *walk, const char *path)
{
    struct error error;
    if (!path)
        return usage_error("name a collection");
    if (collection_open(&walk->reader, path, &error))
        return EXIT_SUCCESS;
    log_line("%s", error.detail);
    return EXIT_FAILURE;
}

int walk_run(struct walk *walk)
{
    const struct collection_index *index = &walk->reader.index;
    struct criteria criteria;
    struct error error;
    bool is_valid = parse_criteria(walk, &criteria, &error);
    walk->lost = 0;
    progress_start("Reading", index->contexts, "contexts");
    if (is_valid && walk->choice.is_inverted)
        visit_range(walk, &criteria, (struct number_range){1, index->contexts});
    for (size_t i = 0; is_valid && !walk->choice.is_inverted && i < criteria.numbers.count; i++)
        visit_range(walk, &criteria, criteria.numbers.items[i]);
    progress_clear();
    free(criteria.numbers.items);
    if (!is_valid)
        return usage_error("%s", error.detail);
    if (index->damage)
        log_line("%s is damaged: %s", walk->reader.path, index->damage);
    return index->damage || walk->lost > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

int walk_to_one(struct walk *walk, const char *number)
{
    uint64_t value;
    if (!number || !parse_unsigned(number, &value) || value == 0)
        return usage_error("give the number of a context, from 1, after the collection");
    if (value > walk->reader.index.contexts)
        return usage_error("there is no context %s; the collection has %" PRIu64, number, walk->reader.index.contexts);
    walk->choice.numbers = number;
    return walk_run(walk);
}
