/* Any text as the body of a request: for a session, a trigger or an export. They are only parsed; nothing is sent. */
#include "server/exports/otlp/settings.h"
#include "server/json/writer.h"
#include "server/outbound/address.h"
#include "server/triggers/spec.h"
#include "tests/fuzz/support/fuzz.h"

void fuzz_prepare(void)
{
    static const char *const texts[] = {
        ("{\"name\":\"a\",\"process\":42,\"providers\":[{\"name\":\"Acme-*\",\"level\":\"info\",\"keywords\":\"0x1\","
         "\"filter\":\"total > 100\",\"sample\":0.25,\"rate_limit\":100},{\"name\":\"\\u00e9\",\"level\":5}],"
         "\"max_bytes\":67108864,\"when_full\":\"stop\",\"wait\":\"10ms\",\"duration\":\"30s\",\"stacks\":true}"),
        ("{\"store\":\"file\",\"max_bytes\":\"1.5G\",\"rotate_bytes\":\"64M\",\"rotate_after\":\"1h\",\"rundown\":"
         "\"end\","
         "\"stubs\":\"individual\",\"idle_timeout\":\"1m\",\"profile\":{\"frequency\":99,\"mode\":\"wall\"}}"),
        ("{\"name\":\"t\",\"process\":\"shop\",\"when\":{\"process\":\"exit\"},\"cooldown\":\"1s\",\"max_fires\":3,"
         "\"then\":[{\"snapshot\":\"flight\"},{\"record\":{\"duration\":\"5s\"}},{\"profile\":{\"frequency\":10}}]}"),
        ("{\"when\":{\"rate\":{\"provider\":\"A\",\"level\":\"error\",\"above\":1e2,\"window\":\"10s\"}},\"then\":"
         "[{\"webhook\":{\"url\":\"https://user:secret@hooks.invalid/a?key=1\",\"headers\":{\"X-Key\":\"k\"}}}]}"),
        "{\"when\":{\"counter\":{\"provider\":\"A\",\"name\":\"n\",\"below\":-1.5}},\"then\":[{\"record\":{}}]}",
        "{\"when\":{\"event\":{\"filter\":\"n < 1\",\"keywords\":3}},\"then\":[{\"snapshot\":\"s\"}]}",
        ("{\"url\":\"http://collector.invalid:4318/x\",\"headers\":{\"Authorization\":\"Bearer "
         "t\"},\"signals\":[\"logs\"],"
         "\"compression\":\"gzip\",\"follow\":false,\"filter\":\"n\",\"batch_size\":10,\"batch_delay\":\"1s\"}"),
    };
    fuzz_add_texts(texts, COUNT_OF(texts));
}

static bool describe_session(const cJSON *body, struct buffer *json)
{
    struct session_spec spec;
    struct error error = {0};
    if (!session_spec_parse(&spec, body, &error)) {
        fuzz_require(error.detail[0]);
        return false;
    }
    json_begin_object(json, NULL);
    session_spec_write(json, &spec);
    json_end_object(json);
    session_spec_clear(&spec);
    return true;
}

/* A recording keeps its session's description, and is restored from it. So that must mean the same as the request. */
static void try_as_session(const cJSON *body, bool is_utf8)
{
    AUTO_BUFFER first = {0};
    AUTO_BUFFER second = {0};
    if (!describe_session(body, &first))
        return;
    AUTO_JSON *description = fuzz_parse_json(first.bytes, first.length);
    /* What replaces a bad byte is longer, and may pass a limit. */
    if (describe_session(description, &second) || is_utf8)
        fuzz_require_same(&first, &second);
}

static void try_as_trigger(const cJSON *body)
{
    struct trigger_spec spec;
    struct error error = {0};
    if (!trigger_spec_parse(&spec, body, &error)) {
        fuzz_require(error.detail[0]);
        return;
    }
    AUTO_BUFFER json = {0};
    json_begin_object(&json, NULL);
    trigger_spec_write(&json, &spec, &spec.when.events);
    json_end_object(&json);
    cJSON_Delete(fuzz_parse_json(json.bytes, json.length));
    trigger_spec_clear(&spec);
}

static void try_as_export(const cJSON *body)
{
    struct otlp_settings settings;
    struct error error;
    if (!otlp_settings_parse(&settings, body, &error))
        return;
    struct outbound_address address = {0};
    bool is_valid = outbound_address_parse(&address, &settings.target, &error);
    /* No user's text may begin another header. */
    for (const struct curl_slist *header = address.headers; is_valid && header; header = header->next)
        fuzz_require(!strpbrk(header->data, "\r\n"));
    fuzz_require(!is_valid || !strpbrk(address.base, "\r\n"));
    outbound_address_free(&address);
    selection_clear(&settings.selection);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    AUTO_BUFFER text = {0};
    buffer_append(&text, bytes, size);
    AUTO_JSON *body = json_parse(&text, 4096, &(struct error){0});
    if (body) {
        try_as_session(body, fuzz_is_utf8(text.bytes, size));
        try_as_trigger(body);
        try_as_export(body);
    }
    return 0;
}
