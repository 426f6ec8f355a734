/* A filter as it was written, before any type is known. Only this folder uses it. Any thread. */
#ifndef SERVER_FILTERS_SYNTAX_H
#define SERVER_FILTERS_SYNTAX_H

#include "proto/payload.h"
#include "server/filters/filter.h"

/* How two values stand to each other. A comparison is the set of those for which it holds. */
enum order {
    ORDER_LESS = 1,
    ORDER_EQUAL = 2,
    ORDER_GREATER = 4,
    ORDER_NONE = 8, /* one is NaN or a null string */
    ORDER_UNEQUAL = ORDER_LESS | ORDER_GREATER | ORDER_NONE,
};

/* A number in each form that a field may need, each rounded once from the digits. */
struct number {
    __int128_t floor; /* saturates beyond 64 bits */
    bool has_fraction;
    bool is_integer; /* written as one, and within 64 bits */
    double real;
    float single;
};

/* Among the bytes of a pattern. */
enum {
    GLOB_ANY_TEXT = 256,
    GLOB_ANY_CHARACTER,
};

struct literal {
    bool is_null;
    bool is_number; /* a string may be one too, as large integers and addresses are in JSON */
    struct number number;
    char *text; /* NULL unless it is a string; it may hold NULs */
    uint16_t *pattern;
    uint32_t length; /* of both */
};

enum name_kind {
    NAME_EVENT,
    NAME_PROVIDER,
    NAME_PROCESS,
    NAME_ACTIVITY,
    NAME_LEVEL,
    NAME_TID,
    NAME_PID,
    NAME_DURATION,
    NAME_FIELD,
};

extern const char *const filter_builtin_names[NAME_FIELD];

struct name {
    enum name_kind kind;
    char *field;
    bool masked;
    uint64_t mask;
};

enum node_kind {
    NODE_AND,
    NODE_OR,
    NODE_NOT,
    NODE_TRUTH,   /* a name by itself */
    NODE_COMPARE, /* `name` with `literal` */
    NODE_RELATE,  /* `name` with `other` */
    NODE_GLOB,
};

struct node {
    enum node_kind kind;
    struct node *left;
    struct node *right;
    unsigned orders;
    struct name name;
    struct name other;
    struct literal literal;
};

struct filter {
    char *text;
    struct node *root;
    ARRAY_OF(struct node *) nodes;
};

#endif
