#include "server/base/ids.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <uv.h>

#include "server/base/error.h"
#include "server/base/log.h"

bool id_is_sound(const char *text)
{
    size_t length = strspn(text, "0123456789-abcdefghijklmnopqrstuvwxyz");
    return length > 0 && length < ID_BYTES && !text[length];
}

void random_bytes(void *bytes, size_t size)
{
    if (uv_random(NULL, NULL, bytes, size, 0, NULL) != 0) {
        log_critical("the system gives no random bytes");
        exit(EXIT_FAILURE);
    }
}

void random_text(char *text, size_t length)
{
    random_bytes(text, length);
    for (size_t i = 0; i < length; i++)
        text[i] = "0123456789abcdefghjkmnpqrstvwxyz"[text[i] & 31];
    text[length] = '\0';
}

struct id id_next(char kind)
{
    static char run[9];
    static uint64_t counts['z' + 1];
    if (!run[0])
        random_text(run, sizeof run - 1);
    struct id id;
    snprintf(id.text, sizeof id.text, "%c%" PRIu64 "-%s", kind, ++counts[(int)kind], run);
    return id;
}
