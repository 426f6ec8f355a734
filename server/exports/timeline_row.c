#include "server/exports/timeline_row.h"

#include <string.h>

#include "server/base/limits.h"

static int64_t column_of(const struct box *box, int64_t pixel)
{
    return MAX(box->start, 0) / pixel;
}

static void absorb(struct box *box, const struct box *other)
{
    struct box both = other->weight > box->weight ? *other : *box;
    both.start = MIN(box->start, other->start);
    both.end = MAX(box->end, other->end);
    both.count = box->count + other->count;
    both.least = MIN(box->least, other->least);
    both.most = MAX(box->most, other->most);
    *box = both;
}

bool row_merge(box_row *row, const struct box *box, int64_t pixel)
{
    int64_t left = column_of(box, pixel) * pixel;
    /* The first box that is not left of its column, which is nearly always the last or none. */
    size_t low = row->count >= 2 && row->items[row->count - 2].start < left && left > 0 ? row->count - 1 : 0;
    for (size_t high = row->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (MAX(row->items[middle].start, 0) < left)
            low = middle + 1;
        else
            high = middle;
    }
    if (low < row->count && MAX(row->items[low].start, 0) - left < pixel) {
        absorb(&row->items[low], box);
        return false;
    }
    ARRAY_APPEND(row, *box);
    memmove(&row->items[low + 1], &row->items[low], (row->count - 1 - low) * sizeof *box);
    row->items[low] = *box;
    return true;
}

void row_merge_again(box_row *row, int64_t pixel)
{
    size_t kept = 0;
    for (size_t i = 0; i < row->count; i++) {
        if (kept > 0 && column_of(&row->items[kept - 1], pixel) == column_of(&row->items[i], pixel))
            absorb(&row->items[kept - 1], &row->items[i]);
        else
            row->items[kept++] = row->items[i];
    }
    row->count = kept;
    if (kept > 0) {
        row->capacity = kept;
        row->items = reallocate(row->items, kept * sizeof *row->items);
    }
}

static int outer_first(const void *one, const void *other)
{
    const struct box *a = one, *b = other;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->end < b->end) - (a->end > b->end);
}

/* One past the deepest level that is still busy at that time. */
static size_t depth_below(const int64_t *busy_until, size_t levels, int64_t time)
{
    while (levels > 0 && busy_until[levels - 1] <= time)
        levels--;
    return levels;
}

void rows_stack(box_row *wide, box_row *narrow)
{
    if (wide->count > 0)
        qsort(wide->items, wide->count, sizeof *wide->items, outer_first);
    int64_t busy_until[LIMIT_TIMELINE_DEPTH];
    size_t levels = 0, next_narrow = 0;
    for (size_t i = 0; i <= wide->count; i++) {
        for (; next_narrow < narrow->count; next_narrow++) {
            struct box *box = &narrow->items[next_narrow];
            if (i < wide->count && box->member_start >= wide->items[i].start)
                break;
            size_t depth = depth_below(busy_until, levels, box->member_start);
            box->depth = (uint8_t)MIN(depth, LIMIT_TIMELINE_DEPTH - 1);
        }
        if (i == wide->count)
            break;
        /* The first free level: a stack where spans nest, and no staircase where they merely overlap. */
        struct box *box = &wide->items[i];
        size_t depth = 0;
        while (depth < MIN(levels, LIMIT_TIMELINE_DEPTH - 1) && busy_until[depth] > box->start)
            depth++;
        busy_until[depth] = depth < levels ? MAX(busy_until[depth], box->end) : box->end;
        levels = MAX(levels, depth + 1);
        box->depth = (uint8_t)depth;
    }
}
