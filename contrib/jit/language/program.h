/* The parsed program: its functions, classes and selectors, each known by its index. It never changes once it runs. */
#ifndef JIT_PROGRAM_H
#define JIT_PROGRAM_H

#include "language/bytecode.h"

#define MAX_SOURCE_BYTES 1048576
#define MAX_NAME 63
#define MAX_FUNCTIONS 4096 /* methods and `fn` expressions included */
#define MAX_CLASSES 1024   /* `fn` expressions included */
#define MAX_SELECTORS 4096

struct name {
    char text[MAX_NAME + 1];
};

/* What a method call asks for. `area()` and `area(scale)` are different selectors. */
struct selector {
    struct name name;
    unsigned parameter_count;
};

struct function {
    char name[2 * MAX_NAME + 16]; /* "fib", "Circle.area", or "adder.fn" for a `fn` expression in `adder` */
    struct body body;             /* its line is 0 while the function has only been mentioned */
    uint32_t selector;            /* of a method */
    const struct function *next_method;
};

/*
 * A `fn` expression makes a class too. Its objects are dynamic functions: the fields are the captured variables, and
 * the one method is `call`.
 */
struct class_info {
    struct name name;
    uint32_t line; /* 0 while the class has only been mentioned */
    const struct class_info *base;
    const struct function *methods;
    struct name fields[MAX_FIELDS]; /* the inherited ones first */
    unsigned field_count;
    bool has_subclass;
    bool is_function;
};

struct program {
    const char *file;
    struct function functions[MAX_FUNCTIONS];
    struct class_info classes[MAX_CLASSES];
    struct selector selectors[MAX_SELECTORS];
    uint32_t function_count, class_count, selector_count;
    uint32_t main;
};

struct builtin_info {
    const char *name;
    unsigned parameter_count;
};

extern struct program program;
extern const struct builtin_info builtin_infos[BUILTIN_COUNT];

/* These add an entry. `line` is blamed if the table is full. */
uint32_t program_add_function(const char *name, uint32_t line);
uint32_t program_add_class(const char *name, uint32_t line);

/* These add an entry only at a name's first mention, which may come before its declaration. */
uint32_t program_mention_function(const char *name, uint32_t line);
uint32_t program_mention_class(const char *name, uint32_t line);
uint32_t program_mention_selector(const char *name, unsigned parameter_count, uint32_t line);

/* Fails unless there is a `main`, and all that was mentioned is declared and given the right number of arguments. */
void program_check(void);

/* BUILTIN_COUNT, -1 and NULL mean that there is none. Fields and methods may be inherited. */
enum builtin builtin_find(const char *name);
int class_find_field(const struct class_info *class_info, const char *name);
const struct function *class_find_method(const struct class_info *class_info, uint32_t selector);

/* Every class descends from itself. */
bool class_descends_from(const struct class_info *class_info, const struct class_info *ancestor);

static inline uint32_t function_id(const struct function *function)
{
    return (uint32_t)(function - program.functions);
}

#endif
