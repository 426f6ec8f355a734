#include "server/base/allocate.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void out_of_memory(void)
{
    fputs("ringside: out of memory\n", stderr);
    abort();
}

static void *checked(void *memory)
{
    if (!memory)
        out_of_memory();
    return memory;
}

void *allocate(size_t size)
{
    return checked(malloc(MAX(size, 1)));
}

void *allocate_zeroed(size_t size)
{
    return checked(calloc(1, MAX(size, 1)));
}

void *reallocate(void *memory, size_t size)
{
    return checked(realloc(memory, MAX(size, 1)));
}

char *copy_string(const char *text)
{
    return checked(strdup(text));
}

char *format_string(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text);
}
