/* The lines of a file that a user may have written, in any editor. */
#ifndef SERVER_BASE_LINES_H
#define SERVER_BASE_LINES_H

#include <string.h>

/* Ends the first line of `*rest` with a NUL, returns it, and moves on. A line ends in LF, CR, or both. */
static inline char *lines_cut(char **rest)
{
    char *line = *rest, *end = line + strcspn(line, "\r\n");
    *rest = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
    *end = '\0';
    return line;
}

/*
 * The length of the blank at `at`, or 0. Text that was pasted from a page has no-break spaces, and files that were
 * joined have byte-order marks in the middle.
 */
static inline size_t lines_blank_at(const char *at)
{
    return *at == ' ' || *at == '\t'             ? 1
           : strncmp(at, "\xc2\xa0", 2) == 0     ? 2
           : strncmp(at, "\xef\xbb\xbf", 3) == 0 ? 3
                                                 : 0;
}

#endif
