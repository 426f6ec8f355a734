#include "server/recordings/session_files.h"

#include <inttypes.h>

#include "server/base/limits.h"
#include "server/recordings/cursor.h"
#include "server/recordings/recorder.h"
#include "server/recordings/stored.h"

static void extend(struct recording *recording, struct session_extent *extent)
{
    WITH_MUTEX(&recording->lock);
    for (size_t i = 0; i < recording->segments.count; i++) {
        const struct segment *segment = recording->segments.items[i];
        if (segment->records.count > 0)
            extent->first_seq = MIN(extent->first_seq, segment->records.items[0].head.label.records.first_seq);
        extent->first_time = MIN(extent->first_time, segment->earliest);
        extent->last_time = MAX(extent->last_time, segment->latest);
    }
}

static void list_definitions(struct recording *recording, event_type_list *types, origin_list *origins)
{
    WITH_MUTEX(&recording->lock);
    for (size_t i = 0; i < recording->segments.count; i++) {
        const struct definitions *definitions = &recording->segments.items[i]->definitions;
        for (size_t j = 0; types && j < definitions->types.count; j++)
            if (definitions->types.items[j])
                ARRAY_APPEND(types, definitions->types.items[j]);
        for (size_t j = 0; origins && j < definitions->origins.count; j++)
            if (definitions->origins.items[j])
                ARRAY_APPEND(origins, definitions->origins.items[j]);
    }
}

static char *describe_fault(const struct session *session, size_t index, bool *is_damage)
{
    struct recording *recording = session->recording;
    WITH_MUTEX(&recording->lock);
    *is_damage = index < recording->damage.count;
    if (!*is_damage)
        return index == recording->damage.count && session->cut_short
                   ? copy_string("the recording was cut short, so its last records may be missing")
                   : NULL;
    const struct damage *damage = &recording->damage.items[index];
    if (damage->bytes == 0)
        return format_string("%s: %s", damage->file, damage->reason);
    return format_string("%s: skipped %" PRIu64 " damaged bytes at offset %" PRIu64 ": %s%s", damage->file,
                         damage->bytes, damage->offset, damage->reason,
                         index + 1 == LIMIT_LISTED_DAMAGE ? "; any further damage is not listed" : "");
}

const struct session_files recorded_files = {
    .have_room = recorders_have_room,
    .create = recorder_create,
    .start = recorder_start,
    .has_begun = recorder_has_begun,
    .follow = recorder_follow,
    .unfollow = recorder_unfollow,
    .holds_back = recorder_holds_back,
    .finish = recorder_finish,
    .open = recording_cursor_open,
    .read = recording_cursor_read,
    .advance = recording_cursor_advance,
    .holds = recording_cursor_holds,
    .close = recording_cursor_close,
    .extend = extend,
    .list_definitions = list_definitions,
    .describe_fault = describe_fault,
    .remove = stored_session_remove,
    .release = recording_release,
};
