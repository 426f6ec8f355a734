/* Any bytes as a config file, read as `ringside serve --check` reads one. Nothing is started, opened or sent. */
#include "server/config/report.h"
#include "server/json/writer.h"
#include "tests/fuzz/support/fuzz.h"

#define FENCE "```ini\n"

/* The manual's own examples, and then what they leave out. */
void fuzz_prepare(void)
{
    AUTO_BUFFER page = {0};
    fuzz_read_file("docs/config.md", &page);
    for (const char *at = buffer_text(&page); (at = strstr(at, FENCE));) {
        at += strlen(FENCE);
        fuzz_add_seed(at, strcspn(at, "`"));
    }
    static const char *const texts[] = {
        ("\357\273\277[Server]\r\nquota = \"1.5G\" ; all\r\nno-auth = yes\r\nlog_level = INFO\r\nallow_host = a\r\n"
         "allow_host = 'b # c'\r\npyroscope_header = X-Key: k\r\n"),
        "[session a]\nstore = file\nstacks = on\nprofile = true\nprovider = A\nsample = 0.5\nkeywords = 0x3\n",
    };
    fuzz_add_texts(texts, COUNT_OF(texts));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const text_list no_flags[MAX_SERVER_OPTIONS];
    AUTO_FUZZ_FILE file = fuzz_file_create(bytes, size, 0);
    struct error error = {0};
    struct settings *settings = settings_read(no_flags, file.path, &error);
    if (!settings) {
        /* The error leads to the file, and to a line that is in it. */
        const char *place = strstr(error.detail, file.path);
        fuzz_require(place);
        place += strlen(file.path);
        size_t lines = 1;
        for (size_t i = 0; i < size; i++)
            lines += bytes[i] == '\n' || bytes[i] == '\r';
        fuzz_require(*place != ':' || strtoul(place + 1, NULL, 10) <= lines);
        return 0;
    }
    AUTO_BUFFER text = {0};
    settings_write_text(&text, settings);
    text.length = 0;
    json_begin_object(&text, NULL);
    settings_write_json(&text, settings);
    json_end_object(&text);
    cJSON_Delete(fuzz_parse_json(text.bytes, text.length));
    settings_free(settings);
    return 0;
}
