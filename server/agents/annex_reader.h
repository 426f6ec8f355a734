/* Reading counters, gauges and threads' names from an agent's memory. The caller holds the state lock. */
#ifndef SERVER_AGENTS_ANNEX_READER_H
#define SERVER_AGENTS_ANNEX_READER_H

#include "proto/shared_annex.h"
#include "server/processes/process.h"

/* All zeros at first. Times are CLOCK_MONOTONIC. */
struct annex_reader {
    uint32_t next_note;
    int64_t stalled_at;  /* when that note was first found unfinished, or 0 */
    int64_t read_at;     /* of the cells; 0 has the next look read them */
    int64_t repeated_at; /* when all of them were last given to the sessions, changed or not; 0 has that done again */
};

/* Puts the new names into the process's origin. `last`: the writers are gone. */
void annex_read_names(struct annex_reader *reader, const struct shared_annex *annex, struct process *process,
                      int64_t now, bool last);

/* If it is time, updates `process->counters`, and gives its sessions the readings that have changed. */
void annex_read_cells(struct annex_reader *reader, const struct shared_annex *annex, struct process *process,
                      int64_t now);

/* Any number may be a count. But the last column is given out last, so until then noise shows there. */
bool annex_spare_cell_is_blank(const struct shared_annex *annex);

#endif
