#include "server/sessions/tail_search.h"

#include "server/base/state_lock.h"

#define FIRST_WINDOW 4096

struct tail_search {
    struct selection *selection;
    struct session_reader reader;
    uint64_t window_after;
    uint64_t window_length;
    uint64_t wanted; /* from this window and those before it */
    uint64_t found;  /* in this window */
    uint64_t seqs[]; /* a ring of the last `wanted` of those */
};

static void open_window(struct tail_search *search, struct session *session, uint64_t end_seq)
{
    struct reading reading = selection_reading(search->selection);
    reading.after = MAX(reading.after, end_seq - 1 - MIN(search->window_length, end_seq - 1));
    reading.follow = reading.never_wait = true;
    session_reader_open(&search->reader, session, &reading);
    search->reader.end_seq = end_seq;
    search->window_after = reading.after;
    search->window_length *= 2;
}

struct tail_search *tail_search_open(struct session *session, struct selection *selection, uint64_t end_seq,
                                     uint64_t count)
{
    struct tail_search *search = allocate(sizeof *search + count * sizeof search->seqs[0]);
    *search = (struct tail_search){.selection = selection, .window_length = MAX(count, FIRST_WINDOW), .wanted = count};
    open_window(search, session, end_seq);
    return search;
}

void tail_search_close(struct tail_search *search)
{
    if (search)
        session_reader_close(&search->reader);
    free(search);
}

static void look_through(struct tail_search *search, const struct log_stretch *stretch)
{
    uint64_t records = 0, most = session_reader_records_left(&search->reader);
    size_t bytes = 0;
    for (; bytes < stretch->size && records < most; records++) {
        const struct log_record *record = (const void *)(stretch->bytes + bytes);
        bytes += log_record_length(record);
        if (selection_takes(search->selection, record) && !log_record_is_loss(record))
            search->seqs[search->found++ % search->wanted] = search->reader.cursor.seq + records;
    }
    session_reader_advance(&search->reader, records, bytes);
}

enum search_progress tail_search_step(struct tail_search *search)
{
    struct log_stretch stretch = session_reader_read(&search->reader);
    if (stretch.size > 0)
        look_through(search, &stretch);
    if (stretch.size > 0 || stretch.gap > 0 || stretch.pending)
        return stretch.pending ? SEARCH_WAITS : SEARCH_GOES_ON;

    if (search->found >= search->wanted) {
        search->selection->after = search->seqs[search->found % search->wanted] - 1;
        return SEARCH_DONE;
    }
    /* With too few, the stream begins where it would have, and so tells of any gap. */
    if (search->window_after == search->selection->after)
        return SEARCH_DONE;
    search->wanted -= search->found;
    search->found = 0;
    WITH_STATE_LOCK;
    struct session *session = session_hold(search->reader.session);
    session_reader_close(&search->reader);
    open_window(search, session, search->window_after + 1);
    session_release(session);
    return SEARCH_GOES_ON;
}
