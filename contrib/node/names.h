/* Reads what V8 packs into the name of a piece of code, such as "JS:*parse /app/index.js:12:15". */
#ifndef NODE_ADAPTER_NAMES_H
#define NODE_ADAPTER_NAMES_H

#include <ringside.h>
#include <stdbool.h>

#include "v8.h"

struct code_name {
    char text[RINGSIDE_MAX_CODE_NAME + 1]; /* V8's own, as in its perf map */
    char file[RINGSIDE_MAX_CODE_NAME + 1]; /* empty if unknown */
    uint32_t line;                         /* where the function begins; 0 if unknown */
    uint64_t function_id;                  /* the same in every tier; 0 if the code is no JavaScript function */
    const char *tier;                      /* NULL if unknown */
    enum ringside_code_kind kind;
    bool builtin;
};

void code_name_parse(struct code_name *name, const struct v8_code_event *event);

#endif
