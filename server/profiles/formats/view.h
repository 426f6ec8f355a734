/* A profile without its addresses: inlined calls become frames, and stacks that then look alike are one. Any thread. */
#ifndef SERVER_PROFILES_FORMATS_VIEW_H
#define SERVER_PROFILES_FORMATS_VIEW_H

#include "server/profiles/profile.h"
#include "server/stacks/store.h"

#define TRUNCATED_NAME "[truncated]"
#define UNKNOWN_NAME "[unknown]"

/* What tells two frames apart. */
enum view_detail {
    VIEW_NAMES,
    VIEW_FUNCTIONS, /* and their files */
    VIEW_EVERYTHING,
};

struct view_stack {
    uint32_t thread; /* of the profile; 0 if threads are merged */
    uint32_t truncated;
    uint32_t frames[]; /* root first; from 0 */
};

struct profile_view {
    const struct profile *profile;
    struct intern_set frames; /* each has a struct stack_frame */
    struct intern_set stacks; /* of struct view_stack, each with its totals */
};

#define AUTO_VIEW CLEANUP(profile_view_close) struct profile_view

/* False if it would take more than LIMIT_PROFILE_REPLY_BYTES. Close it either way. */
bool profile_view_open(struct profile_view *view, const struct profile *profile, enum view_detail detail,
                       bool by_thread);
void profile_view_close(struct profile_view *view);

static inline const struct stack_frame *view_frame(const struct profile_view *view, uint32_t index)
{
    return intern_set_value(&view->frames, index + 1);
}

static inline size_t view_stack_depth(const struct profile_view *view, uint32_t number)
{
    return (intern_set_key_size(&view->stacks, number) - sizeof(struct view_stack)) / sizeof(uint32_t);
}

/* Its name, else its module's in brackets, else UNKNOWN_NAME. */
void frame_write_title(struct buffer *text, const struct stack_frame *frame);

/* Such as "worker (tid 7)", after the process's name if the profile has several. */
void thread_write_title(struct buffer *text, const struct profile *profile, uint32_t number);

#endif
