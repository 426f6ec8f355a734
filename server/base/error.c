#include "server/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "proto/utf8.h"

void error_set(struct error *error, enum error_kind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->detail, sizeof error->detail, format, arguments);
    va_end(arguments);
    error->kind = kind;
}

void log_line(const char *format, ...)
{
    char text[1024], line[3 * sizeof text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    *utf8_copy_line(line, text, strlen(text)) = '\0';
    fprintf(stderr, "ringside: %s\n", line);
}
