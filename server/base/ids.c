#include "server/base/ids.h"

#include <inttypes.h>
#include <stdio.h>
#include <uv.h>

#include "server/base/error.h"

void random_text(char *text, size_t length)
{
    if (uv_random(NULL, NULL, text, length, 0, NULL) != 0) {
        log_line("the system gives no random bytes");
        exit(EXIT_FAILURE);
    }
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
