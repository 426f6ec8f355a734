/* A filter for one type of event: a list of tests, each of which names the next. Only this folder uses it. */
#ifndef SERVER_FILTERS_PROGRAM_H
#define SERVER_FILTERS_PROGRAM_H

#include "server/filters/syntax.h"

/* Steps are the indexes of tests, or one of these. */
enum {
    STEP_REJECT = -1,
    STEP_ACCEPT = -2,
};

enum source_kind {
    SOURCE_FIELD,
    SOURCE_TID,
    SOURCE_DURATION,
    SOURCE_ACTIVITY,
    SOURCE_CONSTANT,
};

/* Where a name's value comes from. */
struct source {
    enum source_kind kind;
    enum ringside_type type;
    uint32_t field;
    uint32_t offset; /* of the field, where payloads have a fixed size */
    bool masked;
    uint64_t mask;
    uint64_t constant;
    const char *constant_text;
};

enum test_kind {
    TEST_INTEGER,
    TEST_REAL,
    TEST_TEXT,
    TEST_GLOB,
    TEST_NULL,
    TEST_RELATE,
};

struct test {
    enum test_kind kind;
    unsigned orders;
    int next[2]; /* by whether it holds */
    struct source source;

    /* The integers for which it holds: so many past the first, counting on from the greatest to the least. */
    uint64_t first;
    uint64_t more;

    /* The nearest that the source's type comes to the literal, and how a value that equals it stands to the literal. */
    double real;
    enum order tie;

    const struct literal *literal;
    struct source other;
};

struct filter_program {
    const struct event_type *type;
    bool reads_fields;
    bool is_plain; /* it only compares numbers at fixed places with literals */
    int first;
    size_t count;
    struct test tests[];
};

/* For a test whose sources are constant. */
bool test_holds_always(const struct test *test);

#endif
