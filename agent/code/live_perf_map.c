/*
 * perf picks at random among lines that overlap. So a line for an open-ended range, or for a block whose stubs get
 * lines too, is a "piece": its numbers are padded, and are changed in place when something takes a part of it.
 */
#include "agent/code/live_perf_map.h"

#include <string.h>

#include "agent/code/live_file.h"
#include "agent/settings.h"
#include "proto/perf_files.h"

enum mode {
    OFF,
    BLOCKS,
    INDIVIDUAL,
};

struct piece {
    struct span span;
    uint64_t file_offset;
    uint32_t line_bytes;
    uint32_t range_id;
};

static enum mode mode;
static struct live_file file;
static struct span_tree pieces;
static char line[PERF_MAP_MAX_LINE];

bool live_perf_map_open(void)
{
    mode = settings_choice("RINGSIDE_PERFMAP", (const char *const[]){"off", "blocks", "individual", NULL},
                           "blocks or individual");
    span_tree_clear(&pieces, free);
    return mode != OFF && live_file_create(&file, "/tmp", "perf-", ".map");
}

static void append_line(const struct range *range, struct span span)
{
    if (span.size == 0)
        return;
    bool is_piece = (range->flags & CODE_OPEN_ENDED) || (mode == INDIVIDUAL && range->kind == RINGSIDE_CODE_BLOCK);
    char *end = perf_map_write_name(perf_map_write_span(line, span, is_piece), code_name(range_description(range)));
    struct piece made = {span, file.size, (uint32_t)(end - line), range->id};
    if (!live_file_append(&file, line, made.line_bytes) || !is_piece || !span_tree_reserve(&pieces))
        return;
    struct piece *piece = malloc(sizeof *piece);
    if (piece) {
        *piece = made;
        span_tree_insert(&pieces, &piece->span);
    }
}

/* The new span overlaps no other piece. If it is empty the line becomes a blank one. */
static void change_piece(struct piece *piece, struct span span)
{
    span_tree_remove(&pieces, &piece->span);
    piece->span = span;
    if (span.size > 0)
        perf_map_write_span(line, span, true);
    else
        memset(line, ' ', piece->line_bytes - 1);
    live_file_write(&file, piece->file_offset, line, span.size > 0 ? PERF_MAP_SPAN_BYTES : piece->line_bytes - 1);
    if (span.size > 0 && span_tree_reserve(&pieces))
        span_tree_insert(&pieces, &piece->span);
    else
        free(piece);
}

static struct piece *last_piece_in(struct span span)
{
    return span.size > 0 ? span_tree_last_overlapping(&pieces, span) : NULL;
}

/* Takes `hole` out of the pieces. Only a stub can split one, and then it is its block's. */
static void cut(struct span hole)
{
    for (struct piece *piece; (piece = last_piece_in(hole));) {
        uint64_t start = piece->span.start, end = span_end(&piece->span);
        struct span left = {start, MAX(hole.start, start) - start};
        struct span right = {span_end(&hole), MAX(end, span_end(&hole)) - span_end(&hole)};
        change_piece(piece, left.size > 0 ? left : right);
        const struct range *block = span_tree_containing(code_table_level(false), right.start);
        if (left.size > 0 && block)
            append_line(block, right);
    }
}

/* The lines stay, since samples may have been taken there. */
static void forget(const struct range *range, struct span span)
{
    for (struct piece *piece; (piece = last_piece_in(span));) {
        if (range->kind == RINGSIDE_CODE_STUB && piece->range_id != range->id)
            return;
        span_tree_remove(&pieces, &piece->span);
        free(piece);
    }
}

static void resize(const struct range *range, struct span before)
{
    uint64_t old_end = span_end(&before), new_end = span_end(&range->span);
    if (new_end < old_end) {
        struct span given_up = {new_end, old_end - new_end};
        cut(given_up);
        if (range->kind == RINGSIDE_CODE_STUB)
            append_line(span_tree_containing(code_table_level(false), before.start), given_up);
        return;
    }
    struct span gained = {old_end, new_end - old_end};
    cut(gained);
    struct piece *last = last_piece_in(before);
    if (last && last->range_id == range->id && span_end(&last->span) == old_end)
        change_piece(last, (struct span){last->span.start, new_end - last->span.start});
    else
        append_line(range, gained);
}

void live_perf_map_update(enum code_operation operation, const struct range *range, struct span before)
{
    if (!file.active || (range->kind == RINGSIDE_CODE_STUB && mode != INDIVIDUAL))
        return;
    if (operation == CODE_RESIZE) {
        resize(range, before);
        return;
    }
    if (operation == CODE_UNLOAD || operation == CODE_MOVE)
        forget(range, before);
    if (operation != CODE_UNLOAD) {
        cut(range->span);
        append_line(range, range->span);
    }
}
