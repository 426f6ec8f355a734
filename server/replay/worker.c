#include "server/replay/worker.h"

#include <stdio.h>
#include <unistd.h>

#include "proto/atomics.h"
#include "server/replay/compare.h"

struct worker {
    const struct replay_job *job;
    struct worker_slot *slot;
    struct player players[SIDE_COUNT];
    struct result parsed[SIDE_COUNT];

    /* Of the context in hand. */
    const struct result *results[SIDE_COUNT];
    struct finding_message message;
    struct buffer detail;
};

/* A whole block while much is left, so that only one worker decompresses it; less towards the end, to finish together.
 */
static bool claim(const struct replay_job *job, struct worker_board *board, struct number_range *claimed)
{
    uint64_t next = load_relaxed(&board->next);
    struct number_range range;
    do {
        range = numbers_from(&job->contexts, next);
        if (range.first == 0)
            return false;
        const struct index_entry *block = block_list_find(&job->reader->index.context_blocks, range.first);
        if (block && block->first > range.first) {
            range.last = MIN(range.last, block->first - 1);
        } else if (block) {
            uint64_t share = (range.last - range.first) / (4 * (uint64_t)MAX(job->workers, 1));
            range.last = MIN(range.first + share, block->first + block->count - 1);
        }
    } while (!compare_exchange(&board->next, &next, range.last + 1));
    *claimed = range;
    return true;
}

/* ---- Judging ---- */

static const char *side_prefix(const struct worker *worker, enum side side)
{
    return side == SIDE_BASE && job_is_diff(worker->job) ? "the base: " : "";
}

/* Returns VERDICT_UNCHECKED if the side has a result to be judged. */
static enum verdict play(struct worker *worker, const struct context *context, enum side side)
{
    struct player *player = &worker->players[side];
    struct worker_slot *slot = worker->slot;
    int64_t fastest = INT64_MAX;
    slot->side = side;
    for (unsigned i = 0; i < worker->job->repeats; i++) {
        store_relaxed(&slot->plays, slot->plays + 1);
        player_play(player, worker->job->reader, context, slot->missing);
        slot->tally.compile_ns += (uint64_t)player->duration;
        fastest = MIN(fastest, player->duration);
    }
    worker->message.finding.sides[side].compile_ns = (uint64_t)fastest;
    if (slot->missing[0] || player->misconduct) {
        buffer_printf(&worker->detail, "%s%s", side_prefix(worker, side),
                      slot->missing[0] ? slot->missing : player->misconduct);
        return slot->missing[0] ? VERDICT_MISSING : VERDICT_FAILED;
    }
    result_parse(&worker->parsed[side], slice_of(&player->result));
    worker->results[side] = &worker->parsed[side];
    return VERDICT_UNCHECKED;
}

static bool lay_out(struct worker *worker, enum side side)
{
    AUTO_FREE struct ringside_pgo_entry *entries = NULL;
    ssize_t bytes = result_lay_out(worker->results[side], &entries);
    worker->message.finding.sides[side].pgo_bytes = (uint64_t)MAX(bytes, 0);
    return bytes >= 0;
}

static enum verdict judge(struct worker *worker)
{
    const struct result *base = worker->results[SIDE_BASE], *result = worker->results[SIDE_NEW];
    struct buffer *detail = &worker->detail;
    worker->message.finding.is_measured = base->has_code && result->has_code;
    if (slices_equal(base->parts, result->parts))
        return VERDICT_IDENTICAL;
    if (!result->has_code && base->outcome != OUTCOME_FAILED) {
        buffer_append_text(detail, result->reason);
        return VERDICT_FAILED;
    }
    if (!lay_out(worker, SIDE_NEW)) {
        buffer_append_text(detail, "its PGO schema cannot be laid out");
        return VERDICT_FAILED;
    }
    if (base->outcome == OUTCOME_FAILED && result->has_code)
        buffer_printf(detail, "it compiles, where it failed with: %s", base->reason);
    else if (base->outcome == OUTCOME_FAILED)
        buffer_printf(detail, "it fails in other words: %s", result->reason);
    else if (!base->has_code)
        return VERDICT_UNCHECKED;
    else
        results_compare(base, result, detail);
    lay_out(worker, SIDE_BASE);
    bool is_expected = !job_is_diff(worker->job) && worker->players[SIDE_NEW].changed_options;
    return detail->length == 0 ? VERDICT_IDENTICAL : is_expected ? VERDICT_CHANGED : VERDICT_DIFFERENT;
}

static enum verdict examine(struct worker *worker, const struct context *context)
{
    worker->results[SIDE_BASE] = &context->result;
    for (size_t i = 0; i < SIDE_COUNT; i++) {
        /* Whichever goes second finds the caches warm, so they take turns. */
        enum side side = (i + context->number) % SIDE_COUNT;
        const struct ringside_plugin *plugin = worker->players[side].plugin;
        if (plugin && strcmp(plugin->compiler, context->compiler) != 0)
            return VERDICT_SKIPPED;
        enum verdict verdict = plugin ? play(worker, context, side) : VERDICT_UNCHECKED;
        if (verdict != VERDICT_UNCHECKED)
            return verdict;
    }
    for (size_t side = 0; worker->job->results_fd >= 0 && side < SIDE_COUNT; side++) {
        struct slice parts = worker->results[side]->parts;
        struct iovec pieces[] = {{&(uint64_t){parts.size}, sizeof(uint64_t)}, {(void *)parts.bytes, parts.size}};
        (void)!writev(worker->job->results_fd, pieces, COUNT_OF(pieces));
    }
    return judge(worker);
}

/* ---- Counting ---- */

static void count(struct worker *worker)
{
    struct tally *tally = &worker->slot->tally;
    struct finding *finding = &worker->message.finding;
    const struct result *const *results = worker->results;
    tally->verdicts[finding->verdict] += finding->count;
    tally->rejected += finding->verdict == VERDICT_IDENTICAL && !finding->is_measured;
    if (!finding->is_measured)
        return;
    for (size_t side = 0; side < SIDE_COUNT; side++) {
        tally->sides[side].code_bytes += finding->sides[side].code_bytes = results[side]->code.size;
        tally->sides[side].pgo_entries += finding->sides[side].pgo_entries = result_pgo_entry_count(results[side]);
        tally->sides[side].compile_ns += finding->sides[side].compile_ns;
    }
    tally->smaller += finding_growth(finding) < 0;
    tally->larger += finding_growth(finding) > 0;
    if (finding->verdict != VERDICT_IDENTICAL)
        tally->new_layouts += !slices_equal(results[SIDE_BASE]->pgo_schema, results[SIDE_NEW]->pgo_schema);
}

/* Returns the context's name, or NULL. */
static const char *take_turn(struct worker *worker)
{
    struct collection_reader *reader = worker->job->reader;
    struct number_range claimed = worker->slot->claimed;
    struct finding *finding = &worker->message.finding;
    *finding = (struct finding){.context = claimed.first, .count = 1, .verdict = VERDICT_LOST};
    worker->detail.length = 0;
    worker->slot->missing[0] = '\0';

    struct lost_run lost;
    const struct context *context = collection_read_whole(reader, claimed.first, &lost);
    if (context) {
        finding->verdict = examine(worker, context);
        return context->name;
    }
    buffer_append_text(&worker->detail, lost.cause);
    const char *name = collection_name_of(reader, claimed.first);
    if (!name)
        finding->count = MIN(lost.last, claimed.last) - claimed.first + 1;
    return name;
}

static void leave_pools_hands(struct worker_slot *slot)
{
    if (exchange(&slot->running, 0) == WORKER_CONDEMNED)
        for (;;)
            pause();
}

static void work(struct worker *worker, struct worker_board *board, finding_sink *sink, void *sink_context)
{
    struct worker_slot *slot = worker->slot;
    struct finding_message *message = &worker->message;
    while (slot->claimed.first <= slot->claimed.last || claim(worker->job, board, &slot->claimed)) {
        store_relaxed(&slot->running, slot->claimed.first);
        const char *name = take_turn(worker);
        leave_pools_hands(slot);
        count(worker);
        slot->claimed.first += message->finding.count;
        if (!verdicts[message->finding.verdict].is_listed)
            continue;
        snprintf(message->name, sizeof message->name, "%s", name ? name : "");
        snprintf(message->detail, sizeof message->detail, "%s", buffer_text(&worker->detail));
        sink(sink_context, message);
    }
}

void worker_run(const struct replay_job *job, struct worker_board *board, struct worker_slot *slot, finding_sink *sink,
                void *sink_context)
{
    struct worker worker = {.job = job, .slot = slot};
    bool is_ready = true;
    for (size_t side = 0; side < SIDE_COUNT && is_ready; side++) {
        slot->side = side;
        is_ready =
            !job->compilers[side].plugin || player_open(&worker.players[side], &job->compilers[side], &slot->error);
    }
    leave_pools_hands(slot);
    if (is_ready)
        work(&worker, board, sink, sink_context);
    slot->is_done = true;

    for (size_t side = 0; side < SIDE_COUNT; side++) {
        player_close(&worker.players[side]);
        result_free(&worker.parsed[side]);
    }
    buffer_free(&worker.detail);
}
