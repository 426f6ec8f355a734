#include "walker.h"

#include <ringside.h>
#include <stdbool.h>

/*
 * A trace runs on the interpreter's frame, below which it may have spilled. That frame holds the lua_State, and the
 * state points back to it, so a match cannot be chance. These are the offsets with 64-bit references, the default.
 */
#if defined(__x86_64__)
enum {
    FRAME_STATE = 16,
    FRAME_FP = 64,
    FRAME_RETURN = 72,
    FRAME_BYTES = 80,
    STATE_FRAME = 80,
};

#define FRAME_FLAGS 3
#define MAX_SPILL_BYTES 1280

static bool is_interpreter_frame(struct ringside_frame *frame, uintptr_t start)
{
    uintptr_t state, back;
    return ringside_frame_read(frame, start + FRAME_STATE, &state, sizeof state) == 0 && state % 8 == 0 &&
           ringside_frame_read(frame, state + STATE_FRAME, &back, sizeof back) == 0 &&
           (back & ~(uintptr_t)FRAME_FLAGS) == start;
}

static void walk(struct ringside_frame *frame, void *context)
{
    (void)context;
    for (uintptr_t start = (frame->sp + 15) / 16 * 16; !frame->native && start - frame->sp <= MAX_SPILL_BYTES;
         start += 16) {
        if (is_interpreter_frame(frame, start)) {
            ringside_frame_read(frame, start + FRAME_RETURN, &frame->caller_pc, sizeof frame->caller_pc);
            ringside_frame_read(frame, start + FRAME_FP, &frame->caller_fp, sizeof frame->caller_fp);
            frame->caller_sp = start + FRAME_BYTES;
            return;
        }
    }
}
#endif

void walker_open(void)
{
#if defined(__x86_64__)
    ringside_walker_add(walk, NULL);
#endif
}
