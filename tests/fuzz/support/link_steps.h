/* What the agent that the `link` target plays can do. Its stamps are nanoseconds since its hello. */
#ifndef TESTS_FUZZ_SUPPORT_LINK_STEPS_H
#define TESTS_FUZZ_SUPPORT_LINK_STEPS_H

#include "proto/control.h"
#include "tests/fuzz/support/script.h"

enum link_action {
    LINK_SEND,     /* a packet, with as many descriptors as the detail says: the memory, a pidfd and the memory again */
    LINK_DESCRIBE, /* more schemas */
    LINK_WRITE,    /* more records; the detail is a pool, plus 4 times a chunk, plus LINK_SEAL */
    LINK_SCRIBBLE, /* the detail is the area */
    LINK_DRAIN,
    LINK_RECONNECT,
    LINK_EXIT,
    LINK_ACTIONS,
};

#define LINK_SEAL 0x80
#define LINK_CHUNKS 4

/* Of the memory, whatever a hello says. */
#define LINK_POOLS                                                    \
    {                                                                 \
        {512, LINK_CHUNKS}, {8192, LINK_CHUNKS}, {8192, LINK_CHUNKS}, \
        {                                                             \
            8192, LINK_CHUNKS                                         \
        }                                                             \
    }

void link_add_seeds(void);

#endif
