/* An event's `private_enabled`: 0, or all that a writer needs to know, in one load. */
#ifndef AGENT_ENABLE_WORD_H
#define AGENT_ENABLE_WORD_H

#include <stdint.h>

static inline uint32_t enable_word(uint16_t type, unsigned wait_ms)
{
    return wait_ms << 16 | type;
}

static inline uint16_t enable_word_type(uint32_t word)
{
    return (uint16_t)word;
}

static inline unsigned enable_word_wait_ms(uint32_t word)
{
    return word >> 16;
}

#endif
