#include "server/recordings/code_walk.h"

void code_walk_begin(struct code_walk *walk, struct recording *recording)
{
    *walk = (struct code_walk){.recording = recording_hold(recording)};
    WITH_MUTEX(&recording->lock);
    for (size_t i = 0; i < recording->segments.count; i++)
        ARRAY_APPEND(&walk->segments, segment_hold(recording->segments.items[i]));
}

static bool next_place(struct code_walk *walk, struct block_place *place)
{
    WITH_MUTEX(&walk->recording->lock);
    for (; walk->segment < walk->segments.count; walk->segment++, walk->block = 0) {
        const block_list *blocks = &walk->segments.items[walk->segment]->code;
        if (walk->block < blocks->count) {
            *place = blocks->items[walk->block++];
            return true;
        }
    }
    return false;
}

bool code_walk_next(struct code_walk *walk, const struct origin *wanted)
{
    for (struct block_place place; walk->recording && next_place(walk, &place);) {
        struct segment *segment = walk->segments.items[walk->segment];
        walk->origin = recording_origin(walk->recording, segment, place.head.label.process);
        if (walk->origin && (!wanted || walk->origin == wanted) &&
            block_fetch(&walk->fetcher, walk->recording, segment, &place))
            return true;
    }
    return false;
}

void code_walk_end(struct code_walk *walk)
{
    block_fetcher_close(&walk->fetcher);
    for (size_t i = 0; i < walk->segments.count; i++)
        segment_release(walk->segments.items[i]);
    free(walk->segments.items);
    recording_release(walk->recording);
}
