#include "server/exports/nesting.h"

#define MAX_FILLED_TIMES 256

static void join_older_half(nesting *filled, bool at_any_cost)
{
    size_t kept = 1;
    for (size_t i = 1; i < filled->count; i++) {
        if (i < filled->count / 2 && (at_any_cost || !filled->items[i].follows_a_begin))
            filled->items[kept - 1].end = filled->items[i].end;
        else
            filled->items[kept++] = filled->items[i];
    }
    filled->count = kept;
}

bool nesting_accept(nesting *filled, int64_t start, int64_t end, int64_t newest_begin)
{
    size_t before = filled->count;
    if (before > 0 && filled->items[before - 1].end > end)
        return false;
    while (before > 0 && filled->items[before - 1].start > start)
        before--;
    /* This also refuses a span that begins with its child, which Perfetto would take for the child's child. */
    if (before > 0 && filled->items[before - 1].end > start)
        return false;
    filled->count = before;
    struct filled_time time = {start, end, before > 0 && newest_begin >= filled->items[before - 1].start};
    ARRAY_APPEND(filled, time);
    if (filled->count == MAX_FILLED_TIMES) {
        join_older_half(filled, false);
        if (filled->count > MAX_FILLED_TIMES * 7 / 8)
            join_older_half(filled, true);
    }
    return true;
}
