#include "server/sessions/log_budget.h"

#include "server/base/memory.h"
#include "server/sessions/session.h"

static uint64_t bytes_held(const struct session_log *log)
{
    return log->bytes + log->rundown_bytes;
}

/*
 * Only a running session that overwrites has agreed to lose its oldest records, and the largest goes first. What waits
 * for the disk is no history, and gives way only to itself.
 */
static struct session *largest_that_overwrites(const struct session *asker, bool asker_too)
{
    struct session *session, *largest = NULL;
    TAILQ_FOREACH (session, sessions_all(), link) {
        const struct session_log *log = &session->log;
        bool may_give = session == asker ? asker_too : !session->recorder;
        if (may_give && session->phase != SESSION_STOPPED && log->overwrite && log->head != log->tail &&
            (!largest || bytes_held(log) > bytes_held(&largest->log)))
            largest = session;
    }
    return largest;
}

bool log_budget_make_room(struct session_log *log, size_t bytes, bool of_rundown)
{
    struct session *asker = CONTAINER_OF(log, struct session, log);
    bool is_pressed = !memory_has_room(MEMORY_WORK, bytes);
    bool is_short_queue = asker->spec.transient && bytes_held(log) < memory_share(SIZE_MAX) / MEMORY_SHARES;
    if (!is_pressed && (of_rundown || asker->recorder || is_short_queue))
        return true;
    /* What waits for the disk is soon freed, and would be missing from a recording for good. */
    if (asker->recorder && bytes_held(log) < memory_share(SIZE_MAX) && memory_has_room(MEMORY_REPLIES, bytes))
        return true;
    /* A block that a reader holds is not freed by giving way, so under pressure logs give more than they take. */
    size_t wanted = is_pressed ? 2 * bytes : bytes, freed = 0;
    /* A rundown never evicts its own session's events. */
    for (struct session *giver; freed < wanted && (giver = largest_that_overwrites(asker, !of_rundown));) {
        freed += session_log_give_way(&giver->log);
        giver->met_budget = true;
    }
    /* One that overwrites is by now down to its last block, and may always have the next. */
    bool has_room = freed >= bytes || (log->overwrite && !of_rundown);
    asker->met_budget |= !has_room;
    return has_room;
}
