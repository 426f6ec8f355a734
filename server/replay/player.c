#include "server/replay/player.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "server/base/paths.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-_"
#define SHOWN_KEY_BYTES 32
#define NOT_RECORDED SIZE_MAX

/* A recorded query, or a file, which is a question with no key. */
struct asked {
    const char *name;
    struct slice key;
    size_t index;
    bool was_answered;
};

/* ---- Loading ---- */

char *plugin_find(const char *name, bool may_be_path)
{
    AUTO_FREE char *file_name = format_string("libringside-replay-%s.so", name);
    char *companion = name[strspn(name, NAME_CHARACTERS)] ? NULL : paths_find_companion(file_name);
    if (companion || !may_be_path || access(name, F_OK) != 0)
        return companion;
    /* dlopen would search the library path for a name with no slash. */
    return format_string("%s%s", strchr(name, '/') ? "" : "./", name);
}

static bool check_options(const struct player *player, struct error *error)
{
    const char *const *known = player->plugin->option_names;
    for (size_t i = 0; known && i < player->choice->options.count; i++) {
        const char *name = player->choice->options.items[i].name;
        AUTO_BUFFER names = {0};
        size_t k = 0;
        for (; known[k] && strcmp(known[k], name) != 0; k++)
            buffer_printf(&names, "%s%s", k > 0 ? ", " : "", known[k]);
        if (!known[k])
            return fail(error, ERROR_INVALID, "\"%s\" is not an option of %s; it has %s", name,
                        player->plugin->compiler, k > 0 ? buffer_text(&names) : "none");
    }
    return true;
}

bool player_open(struct player *player, const struct compiler_choice *choice, struct error *error)
{
    *player = (struct player){.choice = choice};
    void *library = dlopen(choice->plugin, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return fail(error, ERROR_SYSTEM, "cannot load the plug-in: %s", dlerror());
    const struct ringside_plugin *plugin = player->plugin = dlsym(library, "ringside_plugin");
    if (!plugin)
        return fail(error, ERROR_SYSTEM, "%s is no plug-in: it does not export ringside_plugin", choice->plugin);
    if (plugin->abi != RINGSIDE_PLUGIN_ABI)
        return fail(error, ERROR_SYSTEM, "the plug-in %s has ABI version %u, and this ringside needs version %d",
                    choice->plugin, plugin->abi, RINGSIDE_PLUGIN_ABI);
    if (plugin->size < sizeof *plugin || !plugin->compiler || !plugin->compile)
        return fail(error, ERROR_SYSTEM, "the plug-in %s leaves `size`, `compiler` or `compile` unset", choice->plugin);
    return check_options(player, error);
}

void player_close(struct player *player)
{
    buffer_free(&player->result);
    free(player->options.items);
    free(player->queries.sorted.items);
    free(player->files.sorted.items);
}

/* ---- Finding an answer ---- */

static struct asked question_at(const struct player *player, const struct question_log *log, size_t index)
{
    if (log == &player->files)
        return (struct asked){.name = player->context->files.items[index].path, .index = index};
    const struct query *query = &player->context->queries.items[index];
    return (struct asked){.name = query->name, .key = query->key, .index = index};
}

static int compare_questions(const struct asked *a, const struct asked *b)
{
    if (a->key.size != b->key.size)
        return a->key.size < b->key.size ? -1 : 1;
    int order = a->key.size > 0 ? memcmp(a->key.bytes, b->key.bytes, a->key.size) : 0;
    return order ? order : strcmp(a->name, b->name);
}

static int compare_in_recorded_order(const void *left, const void *right)
{
    const struct asked *a = left, *b = right;
    int order = compare_questions(a, b);
    return order ? order : (a->index > b->index) - (a->index < b->index);
}

static void shuffle(const struct player *player, struct question_log *log, size_t count)
{
    log->is_shuffled = true;
    log->sorted.count = 0;
    for (size_t i = 0; i < count; i++) {
        ARRAY_APPEND(&log->sorted, question_at(player, log, i));
        log->sorted.items[i].was_answered = i < log->next;
    }
    if (count > 1)
        qsort(log->sorted.items, count, sizeof *log->sorted.items, compare_in_recorded_order);
}

/* An unchanged compiler asks in the recorded order, and costs one comparison a question. */
static size_t find_answer(const struct player *player, struct question_log *log, size_t count, struct asked question)
{
    if (!log->is_shuffled && log->next < count) {
        struct asked expected = question_at(player, log, log->next);
        if (compare_questions(&expected, &question) == 0)
            return log->next++;
    }
    if (!log->is_shuffled)
        shuffle(player, log, count);

    /* Among equal questions those that were answered come first. */
    struct asked *sorted = log->sorted.items;
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = compare_questions(&sorted[middle], &question);
        if (order < 0 || (order == 0 && sorted[middle].was_answered))
            low = middle + 1;
        else
            high = middle;
    }
    if (low < count && compare_questions(&sorted[low], &question) == 0) {
        sorted[low].was_answered = true;
        return sorted[low].index;
    }
    return low > 0 && compare_questions(&sorted[low - 1], &question) == 0 ? sorted[low - 1].index : NOT_RECORDED;
}

static int note_missing(struct player *player, const char *what, struct asked question)
{
    if (player->missing[0])
        return -ENODATA;
    AUTO_BUFFER key = {0};
    for (size_t i = 0; i < MIN(question.key.size, SHOWN_KEY_BYTES); i++)
        buffer_printf(&key, "%s%02x", i == 0 ? " with the key " : "", question.key.bytes[i]);
    snprintf(player->missing, DETAIL_BYTES, "the %s %.200s%s%s was not recorded", what, question.name,
             buffer_text(&key), question.key.size > SHOWN_KEY_BYTES ? "..." : "");
    return -ENODATA;
}

/* ---- What the plug-in calls ---- */

static struct player *player_of(struct ringside_replay *replay)
{
    return CONTAINER_OF(replay, struct player, replay);
}

static const char *find_option(const struct ringside_compiler_option *options, size_t count, const char *name)
{
    while (count-- > 0)
        if (strcmp(options[count].name, name) == 0)
            return options[count].value;
    return NULL;
}

static const char *give_option(struct ringside_replay *replay, const char *name)
{
    return find_option(replay->input->options, replay->input->option_count, name);
}

static int give_answer(struct ringside_replay *replay, const char *name, const void *key, size_t key_size,
                       const void **answer, size_t *answer_size)
{
    struct player *player = player_of(replay);
    struct asked question = {.name = name, .key = {key, key_size}};
    size_t index = find_answer(player, &player->queries, player->context->queries.count, question);
    struct slice found = index == NOT_RECORDED ? (struct slice){0} : player->context->queries.items[index].answer;
    *answer = found.bytes;
    *answer_size = found.size;
    return index == NOT_RECORDED ? note_missing(player, "query", question) : 0;
}

static int give_file(struct ringside_replay *replay, const char *path, const void **contents, size_t *size)
{
    struct player *player = player_of(replay);
    struct asked question = {.name = path};
    size_t index = find_answer(player, &player->files, player->context->files.count, question);
    const struct digest *digest = index == NOT_RECORDED ? NULL : player->context->files.items[index].digest;
    struct slice found = {0};
    bool exists = digest && collection_read_file(player->reader, digest, &found);
    *contents = found.bytes;
    *size = found.size;
    return index == NOT_RECORDED ? note_missing(player, "file", question) : exists ? 0 : -ENOENT;
}

static void take_result(struct ringside_replay *replay, const struct ringside_compilation_result *given)
{
    struct player *player = player_of(replay);
    struct ringside_compilation_result result = {0};
    memcpy(&result, given, MIN(given->size, sizeof result));
    uint64_t size = given->size < sizeof given->size ? PART_INVALID : part_result_size(&result);
    if (player->result.length > 0)
        player->misconduct = "the plug-in called finish twice";
    else if (size == PART_INVALID)
        player->misconduct = "the plug-in's result has no size, or a count with no pointer";
    else if (size > RINGSIDE_MAX_COMPILATION)
        player->misconduct = "the plug-in's result is too large";
    else
        buffer_end_at(&player->result,
                      (char *)part_result_put((uint8_t *)buffer_reserve(&player->result, size), &result));
}

/* ---- A play ---- */

static void choose_options(struct player *player)
{
    const struct compiler_choice *choice = player->choice;
    const struct ringside_compiler_option *stored = player->context->options.items, *given = choice->options.items;
    size_t stored_count = player->context->options.count;
    player->options.count = 0;
    player->changed_options = false;
    for (size_t i = 0; i < stored_count; i++) {
        if (find_option(given, choice->options.count, stored[i].name))
            continue;
        if (choice->ignores_stored_options)
            player->changed_options = true;
        else
            ARRAY_APPEND(&player->options, stored[i]);
    }
    for (size_t i = 0; i < choice->options.count; i++) {
        if (find_option(given + i + 1, choice->options.count - i - 1, given[i].name))
            continue;
        const char *before = find_option(stored, stored_count, given[i].name);
        player->changed_options |= !before || strcmp(before, given[i].value) != 0;
        ARRAY_APPEND(&player->options, given[i]);
    }
}

void player_play(struct player *player, struct collection_reader *reader, const struct context *context,
                 char missing[DETAIL_BYTES])
{
    player->reader = reader;
    player->context = context;
    player->missing = missing;
    player->misconduct = NULL;
    player->result.length = player->queries.next = player->files.next = 0;
    player->queries.is_shuffled = player->files.is_shuffled = false;
    choose_options(player);
    player->input = (struct ringside_compilation_input){
        sizeof player->input, context->compiler,   context->target,       context->name,
        context->input.bytes, context->input.size, player->options.items, player->options.count,
    };
    player->replay = (struct ringside_replay){sizeof player->replay, &player->input, give_option,
                                              give_answer,           give_file,      take_result};

    int64_t began = time_now(CLOCK_MONOTONIC);
    player->plugin->compile(&player->replay);
    player->duration = time_now(CLOCK_MONOTONIC) - began;
    if (player->result.length == 0 && !player->misconduct)
        player->misconduct = "the plug-in returned without calling finish";
}
