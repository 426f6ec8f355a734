/* Any text as a filter. What follows a NUL is the payload that it is tried on. */
#include "server/filters/filter.h"

#include "tests/fuzz/support/fuzz.h"

static struct event_type *type;

void fuzz_prepare(void)
{
    static const struct ringside_field fields[] = {{RINGSIDE_TYPE_I16, "n"},     {RINGSIDE_TYPE_STR, "text"},
                                                   {RINGSIDE_TYPE_F64, "total"}, {RINGSIDE_TYPE_U64, "id"},
                                                   {RINGSIDE_TYPE_BOOL, "ok"},   {RINGSIDE_TYPE_BYTES, "b"},
                                                   {RINGSIDE_TYPE_F32, "a b"},   {RINGSIDE_TYPE_PTR, "p"}};
    struct schema schema = {.provider = "Shop",
                            .name = "sale",
                            .level = RINGSIDE_LEVEL_INFO,
                            .field_count = COUNT_OF(fields),
                            .fields = fields,
                            .role = ROLE_SPAN};
    struct origin *origin = origin_create((struct id){"p1"}, 42, "shop", "native");
    type = event_type_create(TYPE_FIRST_SCHEMA, &schema, origin);
    origin_release(origin);

    static const char payload[] = "\xfe\xff\4\0\0\0Ada!\0\0\0\0\0\0\x23\x40\xff\xff\xff\xff\xff\xff\xff\xff"
                                  "\1\2\0\0\0xy\0\0\x80\x3f\0\x10\0\0\0\0\0";
    static const char *const texts[] = {
        "event == \"sale\" && total > 9.25e0 || !ok",
        "(text ~ 'A?a*' || b < text) && n >= -2 && fields.id != 18446744073709551615",
        "level <= \"info\" && provider ~ \"Sh*\" && pid == 42 && tid != 0x2b && process == 'shop'",
        "duration > 1.5ms && activity != null || `a b` == 1 && p & 0x1000",
        "!(text == \"\\u00e9\\ud83d\\ude00\\n\\\"\") && ok == true && n < total && id",
        "span != null || activity == \"0102030405060708090a0b0c0d0e0f10\"",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        AUTO_BUFFER seed = {0};
        buffer_append(&seed, texts[i], strlen(texts[i]) + 1);
        buffer_append(&seed, payload, sizeof payload);
        fuzz_add_seed(seed.bytes, seed.length);
    }
}

/* 0 or 1, or -1 if the text is no filter. */
static int verdict_of(const char *format, const char *text, const struct filter_subject *subject)
{
    AUTO_FREE char *whole = format_string(format, text);
    struct error error = {0};
    struct filter *filter = filter_compile("filter", whole, &error);
    if (!filter) {
        fuzz_require(error.column >= 1 && error.column <= strlen(whole) + 1 && error.detail[0]);
        return -1;
    }
    struct bound_filter bound = filter_bind(filter, type);
    bool passes = bound_filter_passes(&bound, subject);
    bound_filter_clear(&bound);
    filter_release(filter);
    return passes;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    AUTO_FREE char *text = fuzz_text(bytes, size);
    size_t skipped = MIN(strlen(text) + 1, size);
    struct record_context context = {
        .activity = {1, 2}, .span = 7, .duration = 2 * MILLISECOND, .span_phase = SPAN_END};
    struct filter_subject subject = {bytes + skipped, (uint32_t)(size - skipped), 43, size % 2 ? &context : NULL};
    int verdict = verdict_of("%s", text, &subject);
    if (verdict < 0)
        return 0;
    /* The laws of logic hold, whatever is settled early. Only a limit of size or depth may refuse these. */
    fuzz_require(verdict_of("!(%s)", text, &subject) != verdict);
    fuzz_require(verdict_of("tid == 43 && (%s) || pid != 42", text, &subject) != !verdict);
    fuzz_require(verdict_of("!(!(%1$s) || !(%1$s))", text, &subject) != !verdict);
    return 0;
}
