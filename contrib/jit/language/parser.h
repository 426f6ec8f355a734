/* A recursive-descent parser that writes bytecode as it reads. The grammar is in README.md. */
#ifndef JIT_PARSER_H
#define JIT_PARSER_H

#include "language/builder.h"

/* Fills `program`, or fails. `file` is kept. */
void parse_program(const char *file, const char *source, size_t size);

/* ---- Between the parser's own files ---- */

/* Parameters and a block, into a fresh builder. Adds a method to its owner, under `method_name`. */
void parse_function(struct builder *builder, const char *method_name);

void parse_block(struct builder *builder);

/* Returns the slot that holds the value: a variable's own, or the first that was free. */
uint8_t parse_expression(struct builder *builder);

#endif
