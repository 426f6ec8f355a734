/*
 * Listeners: a program's own events, decoded, inside the program. Include <ringside.h>, not this file.
 *
 *   struct ringside_listener *listener = ringside_listener_create(on_record, NULL);
 *   ringside_listener_subscribe(listener, "Acme-*", RINGSIDE_LEVEL_INFO, 0);
 *
 * They need no server and no ringside_start.
 */
#ifndef RINGSIDE_LISTENERS_H
#define RINGSIDE_LISTENERS_H

#ifndef RINGSIDE_H
#error "include <ringside.h>"
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define RINGSIDE_MAX_LISTENERS 32

struct ringside_listener;

/* One field. The member for its type has the value, and the others are 0. */
struct ringside_value {
    const char *name;
    enum ringside_type type;
    uint64_t as_unsigned; /* bool, u8 to u64, ptr */
    int64_t as_signed;    /* i8 to i64 */
    double as_double;     /* f32, f64 */
    const char *as_text;  /* str, with a NUL added; NULL if the program passed that */
    const void *as_bytes; /* bytes; NULL if the program passed that */
    size_t length;        /* of the text or the bytes */
};

enum ringside_phase {
    RINGSIDE_PHASE_NONE = 0, /* in no span */
    RINGSIDE_PHASE_BEGIN = 1,
    RINGSIDE_PHASE_END = 2, /* has no fields: its begin had them */
    RINGSIDE_PHASE_INSIDE = 3
};

/* It and all that it points to last until the callback returns. Later versions may add members at the end. */
struct ringside_record {
    size_t size; /* of this struct */
    struct ringside_listener *listener;
    const char *provider;
    const char *event;
    uint32_t id;
    enum ringside_level level;
    uint64_t keywords;
    enum ringside_role role;
    uint32_t tid;
    int64_t time_ns; /* since 1970 */

    const struct ringside_value *fields;
    size_t field_count;
    const char *error; /* NULL, or why there are no fields but only the payload */
    const void *payload;
    size_t payload_size;

    struct ringside_activity activity; /* its `span` is the one that the record begins, ends or is inside */
    enum ringside_phase phase;
    uint64_t parent;     /* of the span that it begins or ends, or 0 */
    int64_t duration_ns; /* of the span that it ends */
};

/*
 * Runs on the thread that writes, before the write returns, with no lock of the agent's held. So it runs on many
 * threads at once, and in a signal handler that writes. It may call anything here, and hears what it writes itself, up
 * to four deep. It must not be left by longjmp or an exception.
 */
typedef void ringside_listener_callback(const struct ringside_record *record, void *context);

/* It hears nothing until it subscribes. ENOSPC: RINGSIDE_MAX_LISTENERS are open. */
RINGSIDE_API struct ringside_listener *ringside_listener_create(ringside_listener_callback *callback, void *context);

/*
 * Takes events, of providers that appear later too, as an entry of a session does: `*` and `?` are wildcards, and a
 * level or keywords of 0 mean all. It replaces a subscription with the same pattern. One that is the listener's first
 * to take Ringside-Code gives it the present code before returning. -EBADF: the listener is closed.
 */
RINGSIDE_API int ringside_listener_subscribe(struct ringside_listener *listener, const char *provider, int level,
                                             uint64_t keywords);

/* -ENOENT: it has no subscription with that very pattern. */
RINGSIDE_API int ringside_listener_unsubscribe(struct ringside_listener *listener, const char *provider);

/* How many records it should have had and did not, such as those nested too deep. */
RINGSIDE_API uint64_t ringside_listener_missed(const struct ringside_listener *listener);

/*
 * Waits for its callbacks to return, so that the context may be freed. Inside any callback it does not wait, since two
 * could wait for each other. A listener may be closed any number of times, and each call waits anew.
 */
RINGSIDE_API void ringside_listener_close(struct ringside_listener *listener);

/* NULL if the record has no field of that name. */
RINGSIDE_API const struct ringside_value *ringside_record_field(const struct ringside_record *record, const char *name);

#ifdef __cplusplus
}
#endif

#endif
