#include "tally.h"

#include <inttypes.h>
#include <string.h>

/* The callback runs on each thread that writes, so on many at once. */
#define ADD(total, amount) __atomic_add_fetch(&(total), amount, __ATOMIC_RELAXED)

static void count(const struct ringside_record *record, void *context)
{
    static const uint8_t no_activity[sizeof record->activity.id] = {0};
    struct tally *tally = (struct tally *)context;
    const struct ringside_value *item = ringside_record_field(record, "item");
    if (strcmp(record->event, "pack") == 0) {
        ADD(tally->packed, 1);
    } else if (strcmp(record->event, "enqueue") == 0) {
        ADD(tally->enqueued, 1);
        ADD(tally->unpaired, item->as_unsigned);
    } else if (strcmp(record->event, "dequeue") == 0) {
        ADD(tally->dequeued, 1);
        ADD(tally->unpaired, -item->as_unsigned);
        ADD(tally->in_activity, memcmp(record->activity.id, no_activity, sizeof no_activity) != 0);
    }
}

bool tally_open(struct tally *tally)
{
    memset(tally, 0, sizeof *tally);
    tally->listener = ringside_listener_create(count, tally);
    return tally->listener &&
           ringside_listener_subscribe(tally->listener, "Example-Pool", RINGSIDE_LEVEL_VERBOSE, 0) == 0;
}

void tally_close(struct tally *tally)
{
    tally->missed = ringside_listener_missed(tally->listener);
    ringside_listener_close(tally->listener);
}

void tally_print(const struct tally *tally, FILE *file)
{
    fprintf(file,
            "packed %" PRIu64 ", enqueued %" PRIu64 ", dequeued %" PRIu64 " (%" PRIu64
            " in an activity), missed %" PRIu64 ", %s\n",
            tally->packed, tally->enqueued, tally->dequeued, tally->in_activity, tally->missed,
            tally->unpaired == 0 ? "all paired" : "NOT all paired");
}
