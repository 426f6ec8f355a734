/* From a stack as it travels, which is untrusted, to the frames of a sample. Any thread. */
#ifndef SERVER_SAMPLING_RAW_STACK_H
#define SERVER_SAMPLING_RAW_STACK_H

#include "server/base/limits.h"
#include "server/sampling/sampler.h"

/* Sets the sample's frames, which point into `bytes`, and `whole`. False if there is none, or they make no sense. */
bool raw_stack_read(const void *bytes, size_t size, struct sample_frame frames[LIMIT_STACK_FRAMES],
                    struct sample *sample);

#endif
