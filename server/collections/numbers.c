#include "server/collections/numbers.h"

#include <inttypes.h>
#include <string.h>

#include "server/base/parse.h"

static int compare_ranges(const void *a, const void *b)
{
    uint64_t left = ((const struct number_range *)a)->first, right = ((const struct number_range *)b)->first;
    return (left > right) - (left < right);
}

static void join_overlaps(number_set *set)
{
    if (set->count < 2)
        return;
    qsort(set->items, set->count, sizeof *set->items, compare_ranges);
    size_t kept = 0;
    for (size_t i = 1; i < set->count; i++) {
        if (set->items[i].first > set->items[kept].last)
            set->items[++kept] = set->items[i];
        set->items[kept].last = MAX(set->items[kept].last, set->items[i].last);
    }
    set->count = kept + 1;
}

bool numbers_parse(const char *field, const char *text, uint64_t highest, number_set *set, struct error *error)
{
    *set = (number_set){0};
    if (!text && highest > 0)
        ARRAY_APPEND(set, ((struct number_range){1, highest}));
    AUTO_FREE char *copy = text ? copy_string(text) : NULL;
    for (char *rest = copy, *last; (last = strsep(&rest, ","));) {
        const char *first = strsep(&last, "-");
        struct number_range range;
        if (!parse_unsigned(first, &range.first) || !parse_unsigned(last ? last : first, &range.last) ||
            range.first == 0 || range.last < range.first)
            return fail(error, ERROR_INVALID, "%s: \"%s\" is not a list of numbers from 1, such as 7 or 1-20,35", field,
                        text);
        if (range.last > highest)
            return fail(error, ERROR_INVALID, "%s: there is no context %" PRIu64 "; the collection has %" PRIu64, field,
                        range.last, highest);
        ARRAY_APPEND(set, range);
    }
    join_overlaps(set);
    return true;
}

struct number_range numbers_from(const number_set *set, uint64_t number)
{
    for (size_t i = 0; i < set->count; i++)
        if (number <= set->items[i].last)
            return (struct number_range){MAX(number, set->items[i].first), set->items[i].last};
    return (struct number_range){0};
}

uint64_t numbers_count(const number_set *set)
{
    uint64_t count = 0;
    for (size_t i = 0; i < set->count; i++)
        count += set->items[i].last - set->items[i].first + 1;
    return count;
}
