/* Any bytes as a .NET runtime's stream: its blocks, its events' fields, and the code that it reports. */
#include <inttypes.h>

#include "server/attach/dotnet/code.h"
#include "server/base/state_lock.h"
#include "tests/fuzz/support/sessions.h"
#include "tests/unit/nettrace_writer.h"

static void describe(struct buffer *stream, uint8_t type, const char *provider, uint32_t id, uint32_t fields)
{
    AUTO_BUFFER body = {0};
    number(&body, type, 4);
    text(&body, provider);
    number(&body, id, 4);
    text(&body, "");
    number(&body, 0x10, 8);
    number(&body, 1, 4);
    number(&body, RINGSIDE_LEVEL_INFO, 4);
    number(&body, fields, 4);
    for (uint32_t i = 0; i < fields; i++) {
        number(&body, (const uint8_t[]){DOTNET_BOOLEAN, DOTNET_CHAR, DOTNET_GUID, DOTNET_F64}[i], 4);
        text(&body, (const char[]){(char)('a' + i), '\0'});
    }
    record(stream, 0, 1, &body);
}

static void report_method(struct buffer *stream, uint8_t type, uint64_t start, uint64_t flags)
{
    AUTO_BUFFER payload = {0};
    const uint64_t head[] = {start / 16, 5, start};
    buffer_append(&payload, head, sizeof head);
    number(&payload, 0x40, 4);
    number(&payload, flags << 32, 8);
    text(&payload, "Shop");
    text(&payload, "Sell");
    text(&payload, "void  (int)");
    number(&payload, 0, 2);
    record(stream, type, type, &payload);
}

void fuzz_prepare(void)
{
    fuzz_server_open();
    AUTO_BUFFER stream = {0};
    build_stream(&stream);
    fuzz_add_seed(stream.bytes, stream.length);

    stream.length--; /* the end mark */
    describe(&stream, 2, RUNTIME_PROVIDER, 152, 0);
    describe(&stream, 3, RUNTIME_PROVIDER, 143, 0);
    describe(&stream, 4, RUNTIME_PROVIDER, 144, 0);
    describe(&stream, 5, RUNTIME_PROVIDER "Rundown", 148, 0);
    describe(&stream, 6, RUNTIME_PROVIDER "Rundown", 144, 0);
    describe(&stream, 7, "Shop", 9, 4);
    AUTO_BUFFER payload = {0};
    buffer_append(&payload, (const uint64_t[]){5, 0, 0}, 24);
    text(&payload, "/app/Shop.dll");
    record(&stream, 2, 2, &payload);
    report_method(&stream, 3, 0x1000, 0x188);
    report_method(&stream, 3, 0x1020, 0x10);
    report_method(&stream, 4, 0x1000, 0x188);
    record(&stream, 5, 5, &payload);
    report_method(&stream, 6, 0x2000, 0);
    report_method(&stream, 6, 0x3000, 0x88);
    APPEND(&payload, "\1\0\0\0x\0sixteen bytes...eight...");
    record(&stream, 7, 7, &payload);
    fuzz_add_seed(stream.bytes, stream.length);
}

struct listening {
    struct buffer story;
    struct dotnet_code *code; /* may be NULL */
};

static void take_event(void *context, const struct nettrace_event *event)
{
    struct listening *listening = context;
    fuzz_require(fuzz_is_utf8(event->type->provider, strlen(event->type->provider)));
    buffer_printf(&listening->story, "%s %u %u %" PRId64 " %zu;", event->type->provider, event->type->id, event->tid,
                  event->time, event->payload.left);
    struct dotnet_schema described;
    AUTO_BUFFER payload = {0};
    if (dotnet_schema_read(&described, event->type) &&
        dotnet_payload_convert(&described.layout, event->payload, &payload)) {
        fuzz_require(schema_check(&described.schema) == 0);
        fuzz_require(schema_fits_payload(&described.schema, payload.bytes, payload.length));
        buffer_append(&listening->story, payload.bytes, payload.length);
    }
    if (listening->code)
        dotnet_code_take_event(listening->code, event, event->time);
}

static void take_loss(void *context, uint32_t tid, uint64_t count)
{
    fuzz_require(count > 0);
    buffer_printf(&((struct listening *)context)->story, "%u lost %" PRIu64 ";", tid, count);
}

static struct buffer listen_to(const uint8_t *bytes, size_t size, size_t piece, struct dotnet_code *code)
{
    struct listening listening = {.code = code};
    struct nettrace parser = {.listener = {take_event, take_loss, &listening}};
    for (size_t at = 0; at < size; at += piece) {
        bool is_sound = nettrace_feed(&parser, bytes + at, MIN(piece, size - at));
        fuzz_require(is_sound == !parser.fault);
    }
    buffer_printf(&listening.story, "%d %s", parser.ended, parser.fault ? parser.fault : "");
    nettrace_clear(&parser);
    return listening.story;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    state_lock();
    struct process *process = fuzz_process_admit();
    struct dotnet_code code;
    dotnet_code_init(&code, process);
    /* What comes out must not depend on how the stream was cut. */
    AUTO_BUFFER whole = listen_to(bytes, size, size, &code);
    AUTO_BUFFER pieces = listen_to(bytes, size, 1 + size % 97, NULL);
    fuzz_require_same(&whole, &pieces);
    while (!dotnet_code_apply(&code, INT64_MAX))
        continue;
    fuzz_check_code(&process->code);
    dotnet_code_sweep(&code, time_now(CLOCK_MONOTONIC));
    dotnet_code_clear(&code);
    intake_exit(process, NULL);
    state_unlock();
    fuzz_server_clear();
    return 0;
}
