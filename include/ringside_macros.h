/*
 * The typed macros. Include <ringside.h>, not this file.
 *
 *   RINGSIDE_PROVIDER(shop, "Acme-Shop");
 *   RINGSIDE_EVENT(shop, order_placed, 1, INFO, 0x1, (u64, id), (str, customer), (f64, total));
 *   RINGSIDE_EMIT(shop, order_placed, 42, "Ada", 9.5);
 *
 * The two declarations stand at file scope, and may stand in a header that many files include.
 */
#ifndef RINGSIDE_MACROS_H
#define RINGSIDE_MACROS_H

#ifndef RINGSIDE_H
#error "include <ringside.h>"
#endif
#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Ringside needs a little-endian processor"
#endif

/* clang-format off */
#ifdef __clang__
#define RINGSIDE_PRIVATE_VARIADICS_BEGIN \
    _Pragma("clang diagnostic push") _Pragma("clang diagnostic ignored \"-Wgnu-zero-variadic-macro-arguments\"")
#define RINGSIDE_PRIVATE_VARIADICS_END _Pragma("clang diagnostic pop")
#else
#define RINGSIDE_PRIVATE_VARIADICS_BEGIN
#define RINGSIDE_PRIVATE_VARIADICS_END
#endif

RINGSIDE_PRIVATE_VARIADICS_BEGIN
/* Declares a provider. It has priority 101, a program's first, so events work in its constructors and destructors. */
#define RINGSIDE_PROVIDER(provider, name) \
    __attribute__((constructor(101))) static void ringside_provider_loaded_##provider(void) \
    { \
        ringside_private_register(__start_ringside_events, __stop_ringside_events); \
    } \
    __attribute__((destructor(101))) static void ringside_provider_unloaded_##provider(void) \
    { \
        ringside_private_unregister(__start_ringside_events); \
    } \
    static const char ringside_provider_0_##provider[] __attribute__((unused)) = name

/*
 * RINGSIDE_EVENT(provider, name, id, level, keywords, (type, field)...), with 0 to 16 fields. The `##` before the
 * fields hands them on unexpanded, so that a host's own `bool` macro is harmless.
 */
#define RINGSIDE_EVENT(provider, name, id, level, ...) \
    RINGSIDE_PRIVATE_WITH_FIELDS(EVENT, PRECISE, ringside_provider_0_##provider, ringside_event_##provider##_0_##name, \
        #name, id, RINGSIDE_LEVEL_##level, ##__VA_ARGS__)

/* The same with RINGSIDE_CLOCK_COARSE, for the hottest events. It is written like any other. */
#define RINGSIDE_COARSE_EVENT(provider, name, id, level, ...) \
    RINGSIDE_PRIVATE_WITH_FIELDS(EVENT, COARSE, ringside_provider_0_##provider, ringside_event_##provider##_0_##name, \
        #name, id, RINGSIDE_LEVEL_##level, ##__VA_ARGS__)

/* RINGSIDE_EMIT(provider, name, value...). While the event is disabled the values are not evaluated. */
#define RINGSIDE_EMIT(provider, ...) \
    RINGSIDE_PRIVATE_EMIT(ringside_event_##provider##_0_##__VA_ARGS__, ringside_private_last())

/* Whether a session or a listener wants the event, for a load and a branch. */
#define RINGSIDE_ENABLED(provider, name) RINGSIDE_PRIVATE_ENABLED(ringside_event_##provider##_0_##name)

/* The event as a `struct ringside_event *`, for ringside_write and its kin. */
#define RINGSIDE_EVENT_OF(provider, name) (&ringside_event_##provider##_0_##name)

/* The value of a `bytes` field. */
#define RINGSIDE_BYTES(pointer, length) ringside_private_bytes_of(pointer, length)

/* ---- All that follows is private. NOLINTBEGIN(bugprone-macro-parentheses) ---- */

#define RINGSIDE_PRIVATE_WITH_FIELDS(role, clock, provider, event, name, id, level, ...) \
    RINGSIDE_PRIVATE_PASTE_FIELDS(, RINGSIDE_ROLE_##role, RINGSIDE_CLOCK_##clock, RINGSIDE_PRIVATE_WRITER_##role, \
        provider, event, name, id, level, ##__VA_ARGS__, \
        (none, _), (none, _), (none, _), (none, _), (none, _), (none, _), (none, _), (none, _), (none, _), \
        (none, _), (none, _), (none, _), (none, _), (none, _), (none, _), (none, _), (none, _), _)

RINGSIDE_PRIVATE_VARIADICS_END

#ifdef __cplusplus
#define RINGSIDE_PRIVATE_NULL nullptr
#define RINGSIDE_PRIVATE_BOOL bool
#define RINGSIDE_PRIVATE_CAST(type, value) static_cast<type>(value)
#define RINGSIDE_PRIVATE_ASSERT static_assert
#define RINGSIDE_PRIVATE_STRICT(call) call;
extern "C" {
#else
#define RINGSIDE_PRIVATE_NULL NULL
#define RINGSIDE_PRIVATE_BOOL _Bool
#define RINGSIDE_PRIVATE_CAST(type, value) ((type)(value))
#define RINGSIDE_PRIVATE_ASSERT _Static_assert
/* C only warns of a number passed as a string, which would crash the host on the day that tracing is turned on. */
#define RINGSIDE_PRIVATE_STRICT(call) \
    _Pragma("GCC diagnostic push") \
    _Pragma("GCC diagnostic error \"-Wint-conversion\"") \
    _Pragma("GCC diagnostic error \"-Wincompatible-pointer-types\"") \
    call; \
    _Pragma("GCC diagnostic pop")
#endif

#if __has_attribute(retain)
#define RINGSIDE_PRIVATE_RETAIN __attribute__((used, retain))
#else
#define RINGSIDE_PRIVATE_RETAIN __attribute__((used))
#endif
#define RINGSIDE_PRIVATE_PER_MODULE __attribute__((weak, visibility("hidden")))
#define RINGSIDE_PRIVATE_INLINE static inline __attribute__((always_inline, unused))

RINGSIDE_API void ringside_private_register(struct ringside_event *const *first, struct ringside_event *const *end);
RINGSIDE_API void ringside_private_unregister(struct ringside_event *const *first);

/* A payload of at most 32 bytes travels in registers, in one call where reserve and commit would take two. */
RINGSIDE_API void ringside_private_write_16(struct ringside_event *event, uint64_t first, size_t size, uint64_t second);
RINGSIDE_API void ringside_private_write_32(struct ringside_event *event, uint64_t first, size_t size, uint64_t second,
                                            uint64_t third, uint64_t fourth);

/* The linker bounds each executable's or library's section of events with these. */
extern struct ringside_event *const __start_ringside_events[] RINGSIDE_PRIVATE_PER_MODULE;
extern struct ringside_event *const __stop_ringside_events[] RINGSIDE_PRIVATE_PER_MODULE;

#ifdef __cplusplus
}
#endif

/* Even parameters have the prefix, so that they shadow nothing of the host's and meet none of its macros. */
struct ringside_private_bytes {
    const void *ringside_data;
    size_t ringside_length;
};

/* Ends every list of values, so that an event with no fields still has an argument. */
struct ringside_private_last_value {
    char ringside_unused;
};

RINGSIDE_PRIVATE_INLINE struct ringside_private_last_value ringside_private_last(void)
{
    struct ringside_private_last_value ringside_last = {0};
    return ringside_last;
}

RINGSIDE_PRIVATE_INLINE struct ringside_private_bytes ringside_private_bytes_of(const void *ringside_data,
                                                                                size_t ringside_length)
{
    /* Any length above the limit is refused alike, and this one cannot make a sum of lengths wrap. */
    struct ringside_private_bytes ringside_bytes = {
        ringside_data, ringside_length > RINGSIDE_MAX_PAYLOAD ? RINGSIDE_MAX_PAYLOAD : ringside_length};
    if (!ringside_data)
        ringside_bytes.ringside_length = 0;
    return ringside_bytes;
}

RINGSIDE_PRIVATE_INLINE unsigned char *ringside_private_put(unsigned char *ringside_at, const void *ringside_data,
                                                            size_t ringside_size)
{
    memcpy(ringside_at, ringside_data, ringside_size);
    return ringside_at + ringside_size;
}

/* Most strings are short, and two moves that overlap cost less than a call. */
RINGSIDE_PRIVATE_INLINE void ringside_private_copy(unsigned char *ringside_to, const void *ringside_data,
                                                   size_t ringside_size)
{
    const unsigned char *ringside_from = RINGSIDE_PRIVATE_CAST(const unsigned char *, ringside_data);
    /* Hides the source's size from the compiler, which would warn of moves that are never made. */
    __asm__("" : "+r"(ringside_from));
    if (ringside_size >= 16 && ringside_size <= 32) {
        memcpy(ringside_to, ringside_from, 16);
        memcpy(ringside_to + ringside_size - 16, ringside_from + ringside_size - 16, 16);
    } else if (ringside_size >= 8 && ringside_size < 16) {
        memcpy(ringside_to, ringside_from, 8);
        memcpy(ringside_to + ringside_size - 8, ringside_from + ringside_size - 8, 8);
    } else {
        memcpy(ringside_to, ringside_from, ringside_size);
    }
}

RINGSIDE_PRIVATE_INLINE unsigned char *ringside_private_put_bytes(unsigned char *ringside_at,
                                                                  struct ringside_private_bytes ringside_bytes)
{
    uint32_t ringside_length = UINT32_MAX;
    if (ringside_bytes.ringside_data) {
        ringside_length = RINGSIDE_PRIVATE_CAST(uint32_t, ringside_bytes.ringside_length);
        ringside_private_copy(ringside_at + 4, ringside_bytes.ringside_data, ringside_bytes.ringside_length);
    }
    return ringside_private_put(ringside_at, &ringside_length, 4) + ringside_bytes.ringside_length;
}

/* Each type word: how it is written, its number, its C type. */
#define RINGSIDE_PRIVATE_TYPE_bool _FIXED, RINGSIDE_TYPE_BOOL, RINGSIDE_PRIVATE_BOOL
#define RINGSIDE_PRIVATE_TYPE_u8 _FIXED, RINGSIDE_TYPE_U8, uint8_t
#define RINGSIDE_PRIVATE_TYPE_u16 _FIXED, RINGSIDE_TYPE_U16, uint16_t
#define RINGSIDE_PRIVATE_TYPE_u32 _FIXED, RINGSIDE_TYPE_U32, uint32_t
#define RINGSIDE_PRIVATE_TYPE_u64 _FIXED, RINGSIDE_TYPE_U64, uint64_t
#define RINGSIDE_PRIVATE_TYPE_i8 _FIXED, RINGSIDE_TYPE_I8, int8_t
#define RINGSIDE_PRIVATE_TYPE_i16 _FIXED, RINGSIDE_TYPE_I16, int16_t
#define RINGSIDE_PRIVATE_TYPE_i32 _FIXED, RINGSIDE_TYPE_I32, int32_t
#define RINGSIDE_PRIVATE_TYPE_i64 _FIXED, RINGSIDE_TYPE_I64, int64_t
#define RINGSIDE_PRIVATE_TYPE_f32 _FIXED, RINGSIDE_TYPE_F32, float
#define RINGSIDE_PRIVATE_TYPE_f64 _FIXED, RINGSIDE_TYPE_F64, double
#define RINGSIDE_PRIVATE_TYPE_ptr _FIXED, RINGSIDE_TYPE_PTR, const volatile void *
#define RINGSIDE_PRIVATE_TYPE_str _STRING, RINGSIDE_TYPE_STR, const char *
#define RINGSIDE_PRIVATE_TYPE_bytes _BLOB, RINGSIDE_TYPE_BYTES, struct ringside_private_bytes
#define RINGSIDE_PRIVATE_TYPE_none _NONE, 0, void

/* Steps over the fields, each with a line for each way of writing. */
#define RINGSIDE_PRIVATE_DESCRIBE_FIXED(number, type, name, value) {number, name},
#define RINGSIDE_PRIVATE_DESCRIBE_STRING RINGSIDE_PRIVATE_DESCRIBE_FIXED
#define RINGSIDE_PRIVATE_DESCRIBE_BLOB RINGSIDE_PRIVATE_DESCRIBE_FIXED
#define RINGSIDE_PRIVATE_DESCRIBE_NONE(number, type, name, value)

#define RINGSIDE_PRIVATE_DECLARE_FIXED(number, type, name, value) type value,
#define RINGSIDE_PRIVATE_DECLARE_STRING RINGSIDE_PRIVATE_DECLARE_FIXED
#define RINGSIDE_PRIVATE_DECLARE_BLOB RINGSIDE_PRIVATE_DECLARE_FIXED
#define RINGSIDE_PRIVATE_DECLARE_NONE(number, type, name, value)

#define RINGSIDE_PRIVATE_PREPARE_FIXED(number, type, name, value)
#define RINGSIDE_PRIVATE_PREPARE_STRING(number, type, name, value) \
    struct ringside_private_bytes value##_bytes = ringside_private_bytes_of(value, value ? strlen(value) : 0);
#define RINGSIDE_PRIVATE_PREPARE_BLOB(number, type, name, value)
#define RINGSIDE_PRIVATE_PREPARE_NONE(number, type, name, value)

#define RINGSIDE_PRIVATE_MEASURE_FIXED(number, type, name, value) ringside_size += sizeof(type);
#define RINGSIDE_PRIVATE_MEASURE_STRING(number, type, name, value) \
    RINGSIDE_PRIVATE_MEASURE_BLOB(number, type, name, value##_bytes)
#define RINGSIDE_PRIVATE_MEASURE_BLOB(number, type, name, value) \
    ringside_size += 4 + value.ringside_length, ringside_fixed = 0;
#define RINGSIDE_PRIVATE_MEASURE_NONE(number, type, name, value)

#define RINGSIDE_PRIVATE_PUT_FIXED(number, type, name, value) \
    ringside_at = ringside_private_put(ringside_at, &value, sizeof(type));
#define RINGSIDE_PRIVATE_PUT_STRING(number, type, name, value) \
    RINGSIDE_PRIVATE_PUT_BLOB(number, type, name, value##_bytes)
#define RINGSIDE_PRIVATE_PUT_BLOB(number, type, name, value) ringside_at = ringside_private_put_bytes(ringside_at, value);
#define RINGSIDE_PRIVATE_PUT_NONE(number, type, name, value)

#define RINGSIDE_PRIVATE_IS_NONE_FIXED(number, type, name, value) 0
#define RINGSIDE_PRIVATE_IS_NONE_STRING RINGSIDE_PRIVATE_IS_NONE_FIXED
#define RINGSIDE_PRIVATE_IS_NONE_BLOB RINGSIDE_PRIVATE_IS_NONE_FIXED
#define RINGSIDE_PRIVATE_IS_NONE_NONE(number, type, name, value) 1

#define RINGSIDE_PRIVATE_FIELD(type, name) (RINGSIDE_PRIVATE_TYPE_##type, #name)
#define RINGSIDE_PRIVATE_OPEN(...) __VA_ARGS__
#define RINGSIDE_PRIVATE_STEP(step, index, field) \
    RINGSIDE_PRIVATE_STEP_OPENED(step, ringside_value_##index, RINGSIDE_PRIVATE_OPEN field)
#define RINGSIDE_PRIVATE_STEP_OPENED(...) RINGSIDE_PRIVATE_STEP_CHOSEN(__VA_ARGS__)
#define RINGSIDE_PRIVATE_STEP_CHOSEN(step, value, way, number, type, name) step##way(number, type, name, value)

#define RINGSIDE_PRIVATE_EACH(step, f1, f2, f3, f4, f5, f6, f7, f8, f9, f10, f11, f12, f13, f14, f15, f16) \
    RINGSIDE_PRIVATE_STEP(step, 1, f1) RINGSIDE_PRIVATE_STEP(step, 2, f2) RINGSIDE_PRIVATE_STEP(step, 3, f3) \
    RINGSIDE_PRIVATE_STEP(step, 4, f4) RINGSIDE_PRIVATE_STEP(step, 5, f5) RINGSIDE_PRIVATE_STEP(step, 6, f6) \
    RINGSIDE_PRIVATE_STEP(step, 7, f7) RINGSIDE_PRIVATE_STEP(step, 8, f8) RINGSIDE_PRIVATE_STEP(step, 9, f9) \
    RINGSIDE_PRIVATE_STEP(step, 10, f10) RINGSIDE_PRIVATE_STEP(step, 11, f11) RINGSIDE_PRIVATE_STEP(step, 12, f12) \
    RINGSIDE_PRIVATE_STEP(step, 13, f13) RINGSIDE_PRIVATE_STEP(step, 14, f14) RINGSIDE_PRIVATE_STEP(step, 15, f15) \
    RINGSIDE_PRIVATE_STEP(step, 16, f16)

/* Pasting the empty argument `e` to a field keeps it unexpanded until RINGSIDE_PRIVATE_FIELD has pasted its type. */
#define RINGSIDE_PRIVATE_PASTE_FIELDS(e, role, clock, writer, provider, event, name, id, level, keywords, \
        f1, f2, f3, f4, f5, f6, f7, f8, f9, f10, f11, f12, f13, f14, f15, f16, f17, ...) \
    RINGSIDE_PRIVATE_DEFINE(role, clock, writer, provider, event, name, id, level, keywords, \
        RINGSIDE_PRIVATE_FIELD e##f1, RINGSIDE_PRIVATE_FIELD e##f2, RINGSIDE_PRIVATE_FIELD e##f3, \
        RINGSIDE_PRIVATE_FIELD e##f4, RINGSIDE_PRIVATE_FIELD e##f5, RINGSIDE_PRIVATE_FIELD e##f6, \
        RINGSIDE_PRIVATE_FIELD e##f7, RINGSIDE_PRIVATE_FIELD e##f8, RINGSIDE_PRIVATE_FIELD e##f9, \
        RINGSIDE_PRIVATE_FIELD e##f10, RINGSIDE_PRIVATE_FIELD e##f11, RINGSIDE_PRIVATE_FIELD e##f12, \
        RINGSIDE_PRIVATE_FIELD e##f13, RINGSIDE_PRIVATE_FIELD e##f14, RINGSIDE_PRIVATE_FIELD e##f15, \
        RINGSIDE_PRIVATE_FIELD e##f16); \
    RINGSIDE_PRIVATE_ASSERT(RINGSIDE_PRIVATE_STEP(RINGSIDE_PRIVATE_IS_NONE, 17, RINGSIDE_PRIVATE_FIELD e##f17), \
        "an event has at most 16 fields")

/* The event is weak, so a module has one however many files declare it. The enum makes a repeated id an error. */
#define RINGSIDE_PRIVATE_DEFINE(role, clock, writer, provider, event, name, id, level, keywords, ...) \
    static const struct ringside_field event##_0_fields[] = { \
        RINGSIDE_PRIVATE_EACH(RINGSIDE_PRIVATE_DESCRIBE, __VA_ARGS__) {RINGSIDE_TYPE_BOOL, RINGSIDE_PRIVATE_NULL}}; \
    static const struct ringside_event_options event##_0_options = { \
        sizeof(struct ringside_event_options), name, id, level, keywords, event##_0_fields, \
        sizeof event##_0_fields / sizeof(struct ringside_field) - 1, role, clock}; \
    extern struct ringside_event event RINGSIDE_PRIVATE_PER_MODULE; \
    struct ringside_event event = {0, 0, provider, &event##_0_options, RINGSIDE_PRIVATE_NULL, 0, 0}; \
    static struct ringside_event *event##_0_entry \
        RINGSIDE_PRIVATE_RETAIN __attribute__((section("ringside_events"))) = &event; \
    writer(event, __VA_ARGS__) \
    enum { provider##_0_id_##id }

/* Lays the values out in what `reserve` gives, and returns. A small payload of fixed size is left in the words. */
#define RINGSIDE_PRIVATE_FILL(reserve, ...) \
    RINGSIDE_PRIVATE_EACH(RINGSIDE_PRIVATE_PREPARE, __VA_ARGS__) \
    uint64_t ringside_words[4] = {0, 0, 0, 0}; \
    size_t ringside_size = 0; \
    int ringside_fixed = 1; \
    void *ringside_payload = ringside_words; \
    unsigned char *ringside_at; \
    RINGSIDE_PRIVATE_EACH(RINGSIDE_PRIVATE_MEASURE, __VA_ARGS__) \
    if (!ringside_fixed || ringside_size > sizeof ringside_words) \
        ringside_payload = reserve; \
    if (!ringside_payload) \
        return; \
    ringside_at = RINGSIDE_PRIVATE_CAST(unsigned char *, ringside_payload); \
    RINGSIDE_PRIVATE_EACH(RINGSIDE_PRIVATE_PUT, __VA_ARGS__) \
    (void)ringside_at, (void)ringside_last; \
    if (!ringside_fixed || ringside_size > sizeof ringside_words) { \
        ringside_commit(ringside_payload); \
        return; \
    }

#define RINGSIDE_PRIVATE_WRITER_EVENT(event, ...) \
    static __attribute__((noinline, unused)) void event##_0_emit( \
        RINGSIDE_PRIVATE_EACH(RINGSIDE_PRIVATE_DECLARE, __VA_ARGS__) struct ringside_private_last_value ringside_last) \
    { \
        RINGSIDE_PRIVATE_FILL(ringside_reserve(&event, ringside_size), __VA_ARGS__) \
        if (ringside_size <= 16) \
            ringside_private_write_16(&event, ringside_words[0], ringside_size, ringside_words[1]); \
        else \
            ringside_private_write_32(&event, ringside_words[0], ringside_size, ringside_words[1], \
                ringside_words[2], ringside_words[3]); \
    }

#define RINGSIDE_PRIVATE_ENABLED(event) \
    (__builtin_expect(__atomic_load_n(&event.private_enabled, __ATOMIC_RELAXED) != 0, 0) != 0)

#define RINGSIDE_PRIVATE_EMIT(event, ...) \
    do { \
        if (RINGSIDE_PRIVATE_ENABLED(event)) { \
            RINGSIDE_PRIVATE_STRICT((event##_0_emit)(__VA_ARGS__)) \
        } \
    } while (0)
/* NOLINTEND(bugprone-macro-parentheses) */
/* clang-format on */

#endif
