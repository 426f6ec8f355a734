/*
 * For a runtime whose frames the unwinder cannot name or step over by itself, such as an interpreter's. Generated code
 * that keeps a frame pointer needs none of this. ringside.h includes it.
 */
#ifndef RINGSIDE_STACKS_H
#define RINGSIDE_STACKS_H

#include "ringside.h"

#ifdef __cplusplus
extern "C" {
#endif

/* One machine frame of a stack that is being walked, from the leaf up. */
struct ringside_frame {
    size_t size;
    uintptr_t pc;
    uintptr_t sp;
    uintptr_t fp;    /* 0 if it is not known */
    int interrupted; /* not 0: the thread is at `pc`; else `pc` is a return address */
    int native;      /* not 0: `pc` is in the program or in one of its libraries */

    /* A walker that knows the caller sets these three. Otherwise .eh_frame or the frame pointer decides. */
    uintptr_t caller_pc;
    uintptr_t caller_sp;
    uintptr_t caller_fp;
};

/* Each string but the name may be NULL. They are copied, up to 1023 bytes each. */
struct ringside_frame_name {
    size_t size;
    const char *name;
    const char *module;
    const char *file;
    const char *tier; /* such as "interpreter" */
    uint32_t line;
};

/*
 * Called for each frame, also for those that are not the runtime's. It may run in a signal handler, and on another
 * thread than the frame's. So it takes no lock, allocates nothing, and follows pointers only by ringside_frame_read.
 */
typedef void ringside_walker(struct ringside_frame *frame, void *context);

/* A process may have four; -ENOSPC, -EEXIST. Needs no ringside_start. */
RINGSIDE_API int ringside_walker_add(ringside_walker *walker, void *context);

/* Waits for the calls that are running, so a walker must not call it. -ENOENT; -ETIMEDOUT after 5 seconds. */
RINGSIDE_API int ringside_walker_remove(ringside_walker *walker, void *context);

/* For a walker. Copies from any address, or returns -EFAULT. */
RINGSIDE_API int ringside_frame_read(struct ringside_frame *frame, uintptr_t address, void *to, size_t size);

/* For a walker. Gives a named frame in the machine frame's place, or several, innermost first. -ENOBUFS: no room. */
RINGSIDE_API int ringside_frame_add(struct ringside_frame *frame, const struct ringside_frame_name *name);

#ifdef __cplusplus
}
#endif

#endif
