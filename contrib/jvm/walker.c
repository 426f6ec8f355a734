#include "walker.h"

#include <ringside.h>

#include "hotspot.h"
#include "interpreted.h"

#define WORD ((uintptr_t)sizeof(uintptr_t))

static intptr_t interpreter_queue, queue_start, queue_bytes;
static bool is_open;

/* The size is 0 until the JVM runs. */
static uintptr_t interpreter_start, interpreter_size;

static bool read_word(struct ringside_frame *frame, uintptr_t address, uintptr_t *word)
{
    return ringside_frame_read(frame, address, word, sizeof *word) == 0;
}

/* `record` is where the caller's frame pointer is saved, with the return address above it. */
static void step(struct ringside_frame *frame, uintptr_t record, uintptr_t caller_sp)
{
    if (read_word(frame, record, &frame->caller_fp) && read_word(frame, record + WORD, &frame->caller_pc))
        frame->caller_sp = caller_sp;
}

/* The interpreter may have moved its caller's stack pointer, and keeps the one that it was called with. */
static void walk_interpreted(struct ringside_frame *frame)
{
    uintptr_t caller_sp;
    bool is_being_built = frame->interrupted && frame->fp - frame->sp - WORD < INTERPRETED_FIXED_WORDS * WORD;
    if ((interpreted_add_name(frame) || is_being_built) && read_word(frame, frame->fp - WORD, &caller_sp))
        step(frame, frame->fp, caller_sp);
}

/* Before the prologue has ended, and in a stub, the return address is in one of the first two words. */
static bool step_from_entry(struct ringside_frame *frame)
{
#ifdef __x86_64__
    for (uintptr_t slot = frame->sp; slot < frame->sp + 2 * WORD; slot += WORD) {
        uintptr_t address;
        struct hotspot_blob caller;
        if (read_word(frame, slot, &address) && hotspot_find_blob((const char *)address, &caller)) {
            frame->caller_pc = address;
            frame->caller_sp = slot + WORD;
            frame->caller_fp = frame->fp;
            return true;
        }
    }
#endif
    (void)frame;
    return false;
}

static void walk_compiled(struct ringside_frame *frame, const struct hotspot_blob *blob)
{
    struct hotspot_frame shape = hotspot_blob_frame(blob);
    /* A stub with a frame of no fixed size has set the frame pointer. */
    bool may_lack_frame = shape.bytes ? frame->pc < (uintptr_t)shape.complete : frame->fp != frame->sp;
    if (frame->interrupted && may_lack_frame && step_from_entry(frame))
        return;
    if (shape.bytes)
        step(frame, frame->sp + shape.bytes - 2 * WORD, frame->sp + shape.bytes);
}

static void walk(struct ringside_frame *frame, void *context)
{
    (void)context;
    uintptr_t size = __atomic_load_n(&interpreter_size, __ATOMIC_ACQUIRE);
    struct hotspot_blob blob;
    if (frame->native || size == 0)
        return;
    if (frame->pc - interpreter_start < size)
        walk_interpreted(frame);
    else if (hotspot_find_blob((const char *)frame->pc - !frame->interrupted, &blob))
        walk_compiled(frame, &blob);
}

void walker_open(jvmtiEnv *jvmti)
{
    if (!hotspot_is_usable())
        return;
    interpreter_queue = hotspot_field("AbstractInterpreter", "_code");
    queue_start = hotspot_field("StubQueue", "_stub_buffer");
    queue_bytes = hotspot_field("StubQueue", "_buffer_limit");
    is_open = interpreter_queue != HOTSPOT_ABSENT && queue_start != HOTSPOT_ABSENT && queue_bytes != HOTSPOT_ABSENT &&
              interpreted_open(jvmti) && ringside_walker_add(walk, NULL) == 0;
}

void walker_note_running(void)
{
    const char *queue = is_open ? *(const char *const *)interpreter_queue : NULL;
    if (!queue)
        return;
    int bytes;
    memcpy(&interpreter_start, queue + queue_start, sizeof interpreter_start);
    memcpy(&bytes, queue + queue_bytes, sizeof bytes);
    __atomic_store_n(&interpreter_size, (uintptr_t)bytes, __ATOMIC_RELEASE);
}
