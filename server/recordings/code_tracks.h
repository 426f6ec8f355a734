/* The changes to the code of a recording session's processes, kept until its recorder writes them. Needs the state
 * lock. */
#ifndef SERVER_RECORDINGS_CODE_TRACKS_H
#define SERVER_RECORDINGS_CODE_TRACKS_H

#include "server/recordings/code_capture.h"

struct code_track;

/* All zeros is empty. */
struct code_tracks {
    ARRAY_OF(struct code_track *) all;
    size_t bytes;
};

struct code_track *code_tracks_begin(struct code_tracks *tracks, struct process *process);
void code_track_end(struct code_track *track);

/* `range` is what the code map's witness was given. */
void code_tracks_note(struct code_tracks *tracks, struct code_track *track, const struct code_range *range);

/* Of the processes that had not exited by `exited_since`. */
void code_tracks_capture(const struct code_tracks *tracks, struct code_capture *capture, int64_t since,
                         int64_t exited_since);

typedef ARRAY_OF(struct code_changes {
    struct origin *origin;
    struct buffer journal;
}) code_change_list;

/* Takes all that has been noted, and forgets the tracks that have ended. */
code_change_list code_tracks_take(struct code_tracks *tracks);

/* Needs no lock. Frees the list; `writer` may be NULL. */
void code_changes_write(code_change_list *list, struct file_writer *writer);

void code_tracks_free(struct code_tracks *tracks);

#endif
