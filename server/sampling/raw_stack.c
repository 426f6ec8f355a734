#include "server/sampling/raw_stack.h"

#include "proto/unwind/stack.h"

_Static_assert(STACK_MAX_FRAMES == LIMIT_STACK_FRAMES, "the limit is that of the wire");

static const char *read_optional(struct byte_reader *reader)
{
    const char *text = read_string(reader, STACK_MAX_STRING);
    return text[0] ? text : NULL;
}

bool raw_stack_read(const void *bytes, size_t size, struct sample_frame frames[LIMIT_STACK_FRAMES],
                    struct sample *sample)
{
    struct byte_reader reader = byte_reader_of(bytes, size);
    sample->whole = read_number(&reader, 8) & STACK_WHOLE;
    sample->frames = frames;
    for (sample->frame_count = 0; reader.left >= 8 && !reader.failed;) {
        struct sample_frame frame = {.address = read_number(&reader, 8)};
        if (!frame.address) {
            frame.line = (uint32_t)read_number(&reader, 4);
            frame.name = read_optional(&reader);
            frame.module = read_optional(&reader);
            frame.file = read_optional(&reader);
            frame.tier = read_optional(&reader);
        }
        if ((!frame.address && !frame.name) || sample->frame_count == LIMIT_STACK_FRAMES)
            return false;
        frames[sample->frame_count++] = frame;
    }
    return !reader.failed && sample->frame_count > 0;
}
