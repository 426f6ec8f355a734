#ifndef TESTS_COMPATIBILITY_EXPECT_H
#define TESTS_COMPATIBILITY_EXPECT_H

#include <stdio.h>
#include <stdlib.h>

static inline void expect_at(int holds, const char *text, int line)
{
    if (!holds) {
        fprintf(stderr, "line %d: %s does not hold\n", line, text);
        _Exit(1);
    }
}

#define EXPECT(condition) expect_at(!!(condition), #condition, __LINE__)

#endif
