#include "agent/context.h"

#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TRACE_FLAG_SAMPLED 0x01

THREAD_LOCAL struct context thread_context;

/* Never 0 once it is seeded. */
static THREAD_LOCAL uint64_t random_key;

/* The finalizer of SplitMix64: one to one, and every bit of the result depends on every bit given. */
static uint64_t scramble(uint64_t value)
{
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

void context_seed_ids(void)
{
    PRESERVE_ERRNO;
    uint64_t seed[2];
    /* Not through libc, where it is a cancellation point. */
    if (syscall(SYS_getrandom, seed, sizeof seed, GRND_NONBLOCK) != sizeof seed) {
        seed[0] = scramble((uint64_t)time_now(CLOCK_REALTIME) ^ (uint64_t)syscall(SYS_gettid) << 42);
        seed[1] = scramble(processor_counter() ^ (uintptr_t)seed);
    }
    random_key = seed[1] | 1;
    /* Far from 0 on both sides, so that counting never gets there. */
    store_relaxed(&thread_context.last_id, (seed[0] | 1) & ~(UINT64_C(1) << 56));
}

void context_continue_in_child(void)
{
    thread_context.last_id = 0;
}

static uint64_t next_random(void)
{
    /* A child of _Fork ran no handler, and has its parent's seed. */
    if (!writers_usable())
        context_seed_ids();
    uint64_t count = context_new_span_id();
    return scramble(scramble(count) + random_key);
}

static bool is_zero(const uint8_t id[16])
{
    return memcmp(id, (const uint8_t[16]){0}, 16) == 0;
}

struct ringside_activity ringside_activity_create(void)
{
    struct ringside_activity activity = {.trace_flags = TRACE_FLAG_SAMPLED};
    put_number(put_number(activity.id, next_random(), 8), next_random(), 8);
    return activity;
}

struct ringside_activity ringside_activity_current(void)
{
    struct ringside_activity activity = {.span = thread_context.span};
    if (thread_context.has_activity) {
        memcpy(activity.id, thread_context.activity, sizeof activity.id);
        activity.trace_flags = thread_context.trace_flags;
    }
    return activity;
}

/* A signal handler that comes in between sees no activity rather than half of each, and puts back all that it found. */
struct ringside_activity ringside_activity_switch(struct ringside_activity next)
{
    struct ringside_activity before = ringside_activity_current();
    do {
        store_relaxed(&thread_context.has_activity, false);
        compiler_fence();
        memcpy(thread_context.activity, next.id, sizeof next.id);
        thread_context.trace_flags = next.trace_flags;
        compiler_fence();
        store_relaxed(&thread_context.has_activity, !is_zero(next.id));
        compiler_fence();
        /* Such a handler that switched away and back has left zeros. */
    } while (unlikely(memcmp(thread_context.activity, next.id, sizeof next.id) != 0));
    context_set_span(next.span);
    return before;
}

/* ---- W3C trace context: version-traceid-parentid-flags, in lower-case hexadecimal ---- */

static const char hex_digits[] = "0123456789abcdef";

static bool take_hex(const char **text, uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < 2 * size; i++) {
        const char *digit = **text ? strchr(hex_digits, *(*text)++) : NULL;
        if (!digit)
            return false;
        bytes[i / 2] = (uint8_t)(bytes[i / 2] << 4 | (digit - hex_digits));
    }
    return true;
}

static bool take_dash_and_hex(const char **text, void *bytes, size_t size)
{
    return *(*text)++ == '-' && take_hex(text, bytes, size);
}

int ringside_activity_parse(struct ringside_activity *activity, const char *traceparent)
{
    if (!activity || !traceparent)
        return -EINVAL;
    const char *at = traceparent + strspn(traceparent, " \t");
    struct ringside_activity parsed = {0};
    uint8_t version = 0;
    if (!take_hex(&at, &version, 1) || !take_dash_and_hex(&at, parsed.id, sizeof parsed.id) ||
        !take_dash_and_hex(&at, &parsed.span, 8) || !take_dash_and_hex(&at, &parsed.trace_flags, 1))
        return -EINVAL;
    /* A later version may have more parts. */
    bool ends_well = at[strspn(at, " \t")] == '\0' || (version > 0 && *at == '-');
    if (!ends_well || version == 0xff || is_zero(parsed.id) || parsed.span == 0)
        return -EINVAL;
    parsed.span = __builtin_bswap64(parsed.span);
    *activity = parsed;
    return 0;
}

static char *put_dash_and_hex(char *at, const void *bytes, size_t size)
{
    *at++ = '-';
    for (const uint8_t *byte = bytes; size > 0; byte++, size--) {
        *at++ = hex_digits[*byte >> 4];
        *at++ = hex_digits[*byte & 15];
    }
    return at;
}

int ringside_activity_format(const struct ringside_activity *activity, char traceparent[RINGSIDE_TRACEPARENT_BYTES])
{
    if (!activity || !traceparent)
        return -EINVAL;
    traceparent[0] = '\0';
    if (is_zero(activity->id))
        return -ENOENT;
    uint64_t span = __builtin_bswap64(activity->span ? activity->span : next_random() | 1);
    char *at = put_dash_and_hex(stpcpy(traceparent, "00"), activity->id, sizeof activity->id);
    *put_dash_and_hex(put_dash_and_hex(at, &span, 8), &activity->trace_flags, 1) = '\0';
    return 0;
}
