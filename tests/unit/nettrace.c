#include "server/attach/dotnet/layout.h"
#include "tests/unit/nettrace_writer.h"
#include "tests/unit/suites.h"

static void print_event(void *story, const struct nettrace_event *event)
{
    struct dotnet_schema described;
    AUTO_BUFFER payload = {0};
    if (!dotnet_schema_read(&described, event->type) ||
        !dotnet_payload_convert(&described.layout, event->payload, &payload))
        return;
    const struct schema *schema = &described.schema;
    require(schema_fits_payload(schema, payload.bytes, payload.length), "a converted payload does not fit");
    buffer_printf(story, "%s/%s %x %u@%lld", schema->provider, schema->name, (unsigned)(schema->keywords >> 16),
                  event->tid, (long long)event->time);
    struct byte_reader reader = byte_reader_of(payload.bytes, payload.length);
    for (size_t i = 0; i < schema->field_count && schema->fields[i].type == RINGSIDE_TYPE_STR; i++) {
        size_t length = read_number(&reader, 4);
        buffer_printf(story, " %s=%.*s", schema->fields[i].name, (int)length,
                      (const char *)read_bytes(&reader, length));
    }
    buffer_append_text(story, ";");
}

static void print_loss(void *story, uint32_t tid, uint64_t count)
{
    buffer_printf(story, "%u lost %llu;", tid, (unsigned long long)count);
}

static bool parse(const struct buffer *stream, size_t piece, struct buffer *story)
{
    struct nettrace parser = {.listener = {print_event, print_loss, story}};
    for (size_t offset = 0; offset < stream->length; offset += piece)
        nettrace_feed(&parser, stream->bytes + offset, MIN(piece, stream->length - offset));
    buffer_append_text(story, parser.fault ? parser.fault : "");
    nettrace_clear(&parser);
    return parser.ended;
}

#define SALE "Shop/Sale 0 7@1000 item.name=\xf0\x9f\x98\x80\xef\xbf\xbd! at=1601-01-01T00:00:00.0000015Z;"

START_TEST(events_and_losses_come_out_in_order)
{
    AUTO_BUFFER stream = {0};
    AUTO_BUFFER story = {0};
    build_stream(&stream);
    ck_assert(parse(&stream, 1, &story));
    ck_assert_str_eq(buffer_text(&story), SALE "7 lost 2;" SALE SALE "7 lost 5;");
}
END_TEST

START_TEST(a_stream_that_is_cut_short_has_not_ended)
{
    AUTO_BUFFER stream = {0};
    AUTO_BUFFER story = {0};
    for (build_stream(&stream); --stream.length > 0;)
        require(!parse(&stream, stream.length, &story), "%zu bytes pass for a whole stream", stream.length);
}
END_TEST

START_TEST(any_bytes_give_sound_events_however_they_are_cut)
{
    uint64_t seed = 1;
    for (int round = 0; round < 30000; round++) {
        AUTO_BUFFER stream = {0};
        AUTO_BUFFER whole = {0};
        AUTO_BUFFER pieces = {0};
        build_stream(&stream);
        for (uint64_t count = 1 + next_random(&seed) % 3; count > 0; count--) {
            uint64_t value = next_random(&seed);
            stream.bytes[next_random(&seed) % stream.length] = (char)(value >> 63 ? value % 20 : value);
        }
        bool same = parse(&stream, stream.length, &whole) == parse(&stream, 1 + next_random(&seed) % 40, &pieces);
        require(same && !strcmp(buffer_text(&whole), buffer_text(&pieces)), "round %d depends on the cuts", round);
    }
}
END_TEST

void nettrace_tests(TCase *tests)
{
    tcase_add_test(tests, events_and_losses_come_out_in_order);
    tcase_add_test(tests, a_stream_that_is_cut_short_has_not_ended);
    tcase_add_test(tests, any_bytes_give_sound_events_however_they_are_cut);
}
