/* Running a program on one event. The drain thread does this for every event of a type that is filtered. */
#include <float.h>

#include "proto/atomics.h"
#include "server/filters/program.h"

_Static_assert(LDBL_MANT_DIG >= 64, "two fields are compared as long doubles, which must hold every integer");

/* An event whose payload has been measured. Each length was read once, so the bytes may change without harm. */
struct view {
    const struct filter_subject *subject;
    bool has_fields;
    bool is_fixed;
    uint32_t offsets[RINGSIDE_MAX_FIELDS]; /* these two unless `is_fixed` */
    uint32_t lengths[RINGSIDE_MAX_FIELDS];
    char activity[2 * ACTIVITY_BYTES];
};

static bool measure_fields(struct view *view, const struct schema *schema)
{
    uint64_t offset = 0, size = view->subject->size;
    for (size_t i = 0; i < schema->field_count; i++) {
        uint32_t length = (uint32_t)field_type_size(schema->fields[i].type);
        if (length == 0) {
            if (offset + sizeof length > size)
                return false;
            memcpy(&view->lengths[i], view->subject->payload + offset, sizeof length);
            compiler_fence();
            length = view->lengths[i] == NULL_LENGTH ? 0 : view->lengths[i];
            offset += sizeof length;
        }
        view->offsets[i] = (uint32_t)offset;
        offset += length;
    }
    return offset == size;
}

static struct field_value activity_text(struct view *view)
{
    const struct record_context *context = view->subject->context;
    struct field_value value = {.type = RINGSIDE_TYPE_STR, .bytes = NULL, .length = 0};
    if (!context || memcmp(context->activity, (uint8_t[ACTIVITY_BYTES]){0}, ACTIVITY_BYTES) == 0)
        return value;
    for (size_t i = 0; i < sizeof view->activity; i++)
        view->activity[i] = "0123456789abcdef"[context->activity[i / 2] >> (i % 2 ? 0 : 4) & 0xf];
    value.bytes = (const uint8_t *)view->activity;
    value.length = sizeof view->activity;
    return value;
}

static bool load_other(struct view *view, const struct source *source, struct field_value *value)
{
    *value = (struct field_value){.type = source->type, .number = source->constant};
    if (source->kind == SOURCE_TID) {
        value->number = view->subject->tid;
    } else if (source->kind == SOURCE_ACTIVITY) {
        *value = activity_text(view);
    } else if (source->kind == SOURCE_DURATION) {
        const struct record_context *context = view->subject->context;
        if (!context || context->span_phase < SPAN_END)
            return false;
        value->signed_number = context->duration;
    } else if (source->constant_text) {
        value->bytes = (const uint8_t *)source->constant_text;
        value->length = (uint32_t)strlen(source->constant_text);
    }
    return true;
}

/* False if this event has no such value. */
static inline __attribute__((always_inline)) bool load(struct view *view, const struct source *source,
                                                       struct field_value *value)
{
    if (source->kind != SOURCE_FIELD)
        return load_other(view, source, value);
    if (unlikely(!view->has_fields))
        return false;
    const uint8_t *at = view->subject->payload + (view->is_fixed ? source->offset : view->offsets[source->field]);
    if (!field_type_is_text(source->type)) {
        value->type = source->type;
        value->number = payload_take(source->type, &at).number;
        return true;
    }
    bool is_null = view->lengths[source->field] == NULL_LENGTH;
    value->type = source->type;
    value->bytes = is_null ? NULL : at;
    value->length = is_null ? 0 : view->lengths[source->field];
    return true;
}

#define ORDER_OF(left, right, tie) \
    ((left) < (right) ? ORDER_LESS : (left) > (right) ? ORDER_GREATER : (left) == (right) ? (tie) : ORDER_NONE)

static enum order order_texts(const struct field_value *value, const void *bytes, uint32_t length)
{
    if (!value->bytes || !bytes)
        return !value->bytes && !bytes ? ORDER_EQUAL : ORDER_NONE;
    int difference = memcmp(value->bytes, bytes, MIN(value->length, length));
    return difference < 0 ? ORDER_LESS : difference > 0 ? ORDER_GREATER : ORDER_OF(value->length, length, ORDER_EQUAL);
}

/* Only the last star is ever tried again, so the worst case is the product of the two lengths. */
static bool matches_pattern(const struct literal *literal, const uint8_t *text, const uint8_t *end)
{
    const uint16_t *pattern = literal->pattern, *pattern_end = pattern + literal->length, *after_star = NULL;
    const uint8_t *star_text = NULL;
    while (text < end) {
        int wanted = pattern < pattern_end ? *pattern++ : -1;
        if (wanted == GLOB_ANY_TEXT) {
            if (pattern == pattern_end)
                return true;
            after_star = pattern;
            star_text = text;
        } else if (wanted == GLOB_ANY_CHARACTER) {
            do
                text++;
            while (text < end && (*text & 0xc0) == 0x80);
        } else if (wanted == *text) {
            text++;
        } else if (after_star) {
            pattern = after_star;
            star_text++;
            text = *pattern < GLOB_ANY_TEXT ? memchr(star_text, *pattern, (size_t)(end - star_text)) : star_text;
            if (!text)
                return false;
            star_text = text;
        } else {
            return false;
        }
    }
    while (pattern < pattern_end && *pattern == GLOB_ANY_TEXT)
        pattern++;
    return pattern == pattern_end;
}

static long double widen(const struct field_value *value, const struct source *source)
{
    return source->masked ? (long double)(value->number & source->mask) : field_value_widen(value);
}

static bool relation_holds(struct view *view, const struct test *test, const struct field_value *value)
{
    struct field_value other;
    if (!load(view, &test->other, &other))
        return false;
    if (field_type_is_text(value->type))
        return test->orders & order_texts(value, other.bytes, other.length);
    long double left = widen(value, &test->source), right = widen(&other, &test->other);
    return test->orders & ORDER_OF(left, right, ORDER_EQUAL);
}

static bool slow_test_holds(struct view *view, const struct test *test)
{
    struct field_value value;
    bool present = load(view, &test->source, &value);
    if (test->kind == TEST_NULL)
        return (!present || (field_type_is_text(value.type) && !value.bytes)) == (test->orders == ORDER_EQUAL);
    if (!present)
        return false;
    if (test->kind == TEST_TEXT)
        return test->orders & order_texts(&value, test->literal->text, test->literal->length);
    if (test->kind == TEST_RELATE)
        return relation_holds(view, test, &value);
    bool matches = value.bytes && matches_pattern(test->literal, value.bytes, value.bytes + value.length);
    return matches == (test->orders == ORDER_EQUAL);
}

static inline bool number_test_holds(const struct test *test, struct field_value value)
{
    if (test->kind == TEST_REAL)
        return test->orders & ORDER_OF(value.real, test->real, test->tie);
    return (value.number & test->source.mask) - test->first <= test->more;
}

static inline bool test_holds(struct view *view, const struct test *test)
{
    struct field_value value;
    if (test->kind > TEST_REAL)
        return slow_test_holds(view, test);
    return load(view, &test->source, &value) && number_test_holds(test, value);
}

bool test_holds_always(const struct test *test)
{
    return test_holds(&(struct view){.subject = &(struct filter_subject){0}}, test);
}

/* As a branch, which the processor guesses, and not as a choice that the next test must wait for. */
static inline int step_after(const struct test *test, bool holds)
{
    if (!holds)
        return test->next[false];
    __asm__ volatile("");
    return test->next[true];
}

static __attribute__((noinline)) bool run_any(const struct filter_program *program,
                                              const struct filter_subject *subject)
{
    const struct event_type *type = program->type;
    struct view view;
    view.subject = subject;
    view.is_fixed = type->fixed_size != VARIABLE_SIZE;
    view.has_fields = program->reads_fields &&
                      (view.is_fixed ? subject->size == type->fixed_size : measure_fields(&view, &type->schema));
    int step = program->first;
    while (step >= 0)
        step = step_after(&program->tests[step], test_holds(&view, &program->tests[step]));
    return step == STEP_ACCEPT;
}

bool filter_program_run(const struct filter_program *program, const struct filter_subject *subject)
{
    if (!program->is_plain || subject->size != program->type->fixed_size)
        return run_any(program, subject);
    int step = program->first;
    do {
        const struct test *test = &program->tests[step];
        const uint8_t *at = subject->payload + test->source.offset;
        step = step_after(test, number_test_holds(test, payload_take(test->source.type, &at)));
    } while (step >= 0);
    return step == STEP_ACCEPT;
}
