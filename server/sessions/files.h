/*
 * What a session needs of whatever keeps it in files. server/recordings/ gives it, and the headers there say what each
 * call does and which thread may make it.
 */
#ifndef SERVER_SESSIONS_FILES_H
#define SERVER_SESSIONS_FILES_H

#include "server/sessions/contents.h"

struct member;
struct recording_cursor;

struct session_files {
    /* Writing: recorder.h */
    bool (*have_room)(struct error *error);
    void (*create)(struct session *session);
    void (*start)(struct recorder *recorder);
    bool (*has_begun)(const struct recorder *recorder);
    void (*follow)(struct member *member);
    void (*unfollow)(struct member *member);
    bool (*holds_back)(const struct recorder *recorder);
    void (*finish)(struct recorder *recorder);

    /* Reading: cursor.h */
    struct recording_cursor *(*open)(struct recording *recording, int64_t from, int64_t to, bool never_wait);
    struct log_stretch (*read)(struct recording_cursor *cursor, uint64_t *seq, bool *past_range);
    void (*advance)(struct recording_cursor *cursor, uint64_t records, size_t bytes);
    bool (*holds)(const struct recording_cursor *cursor, uint64_t seq);
    void (*close)(struct recording_cursor *cursor);

    /* What they hold, for contents.h. Either list may be NULL. */
    void (*extend)(struct recording *recording, struct session_extent *extent);
    void (*list_definitions)(struct recording *recording, event_type_list *types, origin_list *origins);
    char *(*describe_fault)(const struct session *session, size_t index, bool *is_damage);

    /* Letting go: stored.h and recording.h */
    void (*remove)(struct session *session);
    void (*release)(struct recording *recording);
};

/* Before the first session with `store: file` is created. */
void sessions_use_files(const struct session_files *files);

#endif
