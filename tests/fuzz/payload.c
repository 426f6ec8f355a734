/* A schema and then payloads, as pieces, through a session's encoders. Each field must come out as it went in. */
#include <math.h>
#include <nettle/base64.h>

#include "proto/payload.h"
#include "server/base/clock.h"
#include "server/base/state_lock.h"
#include "tests/fuzz/support/sessions.h"

#define MAX_EVENTS 16

static void add_seed(const struct ringside_field *fields, size_t count, const void *payload, size_t size)
{
    struct schema schema = {.provider = "Acme \"\xc3\xa9\"",
                            .name = "sale",
                            .level = RINGSIDE_LEVEL_INFO,
                            .field_count = count,
                            .fields = fields};
    AUTO_BUFFER seed = {0};
    schema_write(&schema, (uint8_t *)buffer_reserve(&seed, schema_size(&schema)));
    seed.length = schema_size(&schema);
    fuzz_put_piece(&seed, payload, size);
    fuzz_put_piece(&seed, payload, size);
    fuzz_put_piece(&seed, payload, size / 2);
    fuzz_add_seed(seed.bytes, seed.length);
}

void fuzz_prepare(void)
{
    fuzz_server_open();
    static const char text[] =
        "=A \"long\" text,\\ \xe2\x82\xac \xf0\x9f\x98\x80 \xed\xa0\x80\n\x1b[0m, past any vector's width.";
    struct ringside_field fields[RINGSIDE_TYPE_BYTES];
    AUTO_BUFFER all = {0};
    for (enum ringside_type type = RINGSIDE_TYPE_BOOL; type <= RINGSIDE_TYPE_BYTES; type++) {
        size_t start = all.length;
        if (field_type_is_text(type)) {
            fuzz_put_number(&all, sizeof text - 1, 4);
            buffer_append_text(&all, text);
        } else {
            buffer_append(&all, &(double){-1234.5678}, field_type_size(type));
        }
        fields[type - 1] = (struct ringside_field){type, field_type_name(type)};
        add_seed(&(struct ringside_field){type, "total"}, 1, all.bytes + start, all.length - start);
    }
    add_seed(fields, COUNT_OF(fields), all.bytes, all.length);
}

static void check_integer(const struct field_value *value, const cJSON *json)
{
    long double wanted = field_value_widen(value);
    if (fabsl(wanted) < 0x1p53L)
        fuzz_require(cJSON_IsNumber(json) && json->valuedouble == wanted);
    else
        fuzz_require(cJSON_IsString(json) && strtold(json->valuestring, NULL) == wanted);
}

static void check_real(const struct field_value *value, const cJSON *json)
{
    const char *word = isnan(value->real) ? "NaN" : value->real > 0 ? "Infinity" : "-Infinity";
    if (!isfinite(value->real)) {
        fuzz_require(cJSON_IsString(json) && strcmp(json->valuestring, word) == 0);
    } else if (value->type == RINGSIDE_TYPE_F64) {
        fuzz_require(cJSON_IsNumber(json) && json->valuedouble == value->real);
    } else {
        /* cJSON has rounded to a double, so only the right one of two floats can be told by the distance. */
        double nearest = fabs(json->valuedouble - value->real);
        fuzz_require(cJSON_IsNumber(json));
        fuzz_require(nearest <= fabs(json->valuedouble - nextafterf((float)value->real, INFINITY)) &&
                     nearest <= fabs(json->valuedouble - nextafterf((float)value->real, -INFINITY)));
    }
}

static void check_text(const struct field_value *value, const cJSON *json)
{
    fuzz_require(value->bytes ? cJSON_IsString(json) : cJSON_IsNull(json));
    if (!value->bytes)
        return;
    /* cJSON's strings end at a NUL. */
    AUTO_FREE char *text = fuzz_text(value->bytes, value->length);
    AUTO_FREE char *base64 = allocate_zeroed(BASE64_ENCODE_RAW_LENGTH(value->length) + 1);
    base64_encode_raw(base64, value->length, value->bytes);
    if (value->type == RINGSIDE_TYPE_BYTES)
        fuzz_require(strcmp(json->valuestring, base64) == 0);
    else if (fuzz_is_utf8(text, strlen(text)))
        fuzz_require(strcmp(json->valuestring, text) == 0);
    else
        fuzz_require(strstr(json->valuestring, "\xef\xbf\xbd"));
}

static void check_event(const struct schema *schema, struct byte_reader payload, const cJSON *event)
{
    const cJSON *fields = json_member(event, "fields"), *json = fields ? fields->child : NULL;
    if (!schema_fits_payload(schema, payload.at, payload.left)) {
        fuzz_require(!json && json_member(event, "error"));
        return;
    }
    for (size_t i = 0; i < schema->field_count; i++, json = json->next) {
        fuzz_require(json);
        struct field_value value = payload_take(schema->fields[i].type, &payload.at);
        if (value.type == RINGSIDE_TYPE_BOOL)
            fuzz_require(value.number ? cJSON_IsTrue(json) : cJSON_IsFalse(json));
        else if (value.type == RINGSIDE_TYPE_PTR)
            fuzz_require(cJSON_IsString(json) && strtoull(json->valuestring, NULL, 0) == value.number);
        else if (field_type_is_text(value.type))
            check_text(&value, json);
        else if (field_type_is_real(value.type))
            check_real(&value, json);
        else
            check_integer(&value, json);
    }
    fuzz_require(!json);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct byte_reader input = byte_reader_of(bytes, size), payloads[MAX_EVENTS];
    struct schema schema;
    struct ringside_field fields[RINGSIDE_MAX_FIELDS];
    if (!schema_read(&input, &schema, fields) || schema.role == ROLE_SPAN)
        return 0;
    AUTO_FREE uint8_t *written = allocate(schema_size(&schema));
    schema_write(&schema, written);
    fuzz_require(schema_size(&schema) == size - input.left && memcmp(written, bytes, size - input.left) == 0);

    struct session *session = fuzz_session_start("{\"rundown\": \"none\"}");
    state_lock();
    struct process *process = fuzz_process_admit();
    uint32_t type = process_add_type(process, &schema), count = 0;
    for (; count < MAX_EVENTS && input.left >= 2; count++) {
        struct byte_reader payload = payloads[count] = fuzz_take_piece(&input);
        struct intake_event event = {
            .time = time_now(CLOCK_MONOTONIC), .payload = payload.at, .size = (uint32_t)payload.left, .tid = 43};
        intake_one(process, type, &event);
    }
    intake_exit(process, NULL);
    state_unlock();

    AUTO_BUFFER events = {0};
    fuzz_session_read(session, size, &events);
    fuzz_require(session->events == count);
    char *rest = buffer_text(&events);
    for (size_t i = 0; i < count && *rest; i++) {
        AUTO_JSON *event = cJSON_Parse(strsep(&rest, "\n"));
        check_event(&schema, payloads[i], event);
    }
    fuzz_server_clear();
    return 0;
}
