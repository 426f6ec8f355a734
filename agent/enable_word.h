/* An event's `private_enabled`: 0, or all that a writer needs to know, in one load. */
#ifndef AGENT_ENABLE_WORD_H
#define AGENT_ENABLE_WORD_H

#include <stdbool.h>
#include <stdint.h>

/* The fast path may stamp it with the coarse clock. */
#define ENABLE_COARSE (UINT32_C(1) << 27)

/* Each of these keeps an event off the fast path. */
enum enable_flag {
    ENABLE_STACK = 1 << 28,    /* a session wants the writer's stack */
    ENABLE_ROLE = 1 << 29,     /* it is a span, a counter or a gauge, which the plain writers refuse */
    ENABLE_LISTENED = 1 << 30, /* by a listener */
};

static inline uint32_t enable_word(uint16_t type, unsigned wait_ms)
{
    return wait_ms << 16 | type;
}

/* The sign goes with every flag, so that one test tells the fast path both that it is enabled and that it is plain. */
static inline uint32_t enable_word_with(uint32_t word, enum enable_flag flag)
{
    return word | (uint32_t)flag | UINT32_C(1) << 31;
}

static inline bool enable_word_is_plain(uint32_t word)
{
    return (int32_t)word > 0;
}

/* 0 if no session wants it. */
static inline uint16_t enable_word_type(uint32_t word)
{
    return (uint16_t)word;
}

static inline unsigned enable_word_wait_ms(uint32_t word)
{
    return word >> 16 & 0x3ff;
}

#endif
