/* What trace viewers show beside a scene's items. */
#include "server/exports/scene.h"

void scene_item_attributes(const struct scene_item *item, struct attributes *attributes)
{
    const struct log_record *record = item->record;
    enum span_phase phase = record_span_phase(record);
    attributes_init(attributes, record);
    attributes_add_number(attributes, "ringside.seq", item->seq);
    if (!log_record_is_loss(record))
        attributes_add_text(attributes, "ringside.level", level_names[record->type->schema.level]);
    attributes_add_context(attributes, record);
    attributes_add_stack(attributes, "ringside.stack", record);
    if (item->outcome == SPAN_UNFINISHED)
        attributes_add_flag(attributes, "ringside.unfinished");
    else if (item->outcome == SPAN_BEGIN_UNSEEN)
        attributes_add_flag(attributes, "ringside.begin_unseen");
    else if (phase == SPAN_BEGIN)
        attributes_add_flag(attributes, "ringside.begin");

    /* Where its track does not say so. */
    uint64_t tid = item->thread->key.tid ? item->thread->key.tid : record->tid;
    if (tid != 0 && ((phase != SPAN_NONE && !item->nests) || tid != item->thread->shown_tid))
        attributes_add_number(attributes, "ringside.tid", tid);
    if (tid != record->tid)
        attributes_add_number(attributes, "ringside.end_tid", record->tid);
}
