#include "server/naming/event_stacks.h"

#include <string.h>

#include "server/naming/namer.h"
#include "server/sampling/raw_stack.h"

uint32_t event_stack_intern(struct process *process, const struct record_parts *parts, int64_t time)
{
    static const struct sample_frame unknown = {.name = "[no stack]"};
    uint8_t copy[RECORD_MAX_STACK_BYTES];
    struct sample_frame frames[LIMIT_STACK_FRAMES];
    struct sample sample = {.time = time};
    if (parts->stack_bytes == 0 ||
        !raw_stack_read(memcpy(copy, parts->stack, parts->stack_bytes), parts->stack_bytes, frames, &sample))
        sample = (struct sample){.time = time, .frame_count = 1, .frames = &unknown};
    return stack_intern(process, &sample);
}
