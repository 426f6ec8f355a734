/* Generated and native code as JSON. These write members into an object that has been begun, and need no lock. */
#ifndef SERVER_HTTP_HANDLERS_SYMBOL_JSON_H
#define SERVER_HTTP_HANDLERS_SYMBOL_JSON_H

#include "server/base/buffer.h"
#include "server/native/module.h"
#include "server/native/symbol.h"
#include "server/symbols/code_range.h"

void symbol_write_range(struct buffer *json, const struct code_range *range);

/* The same, and what is known of one address in it. */
void symbol_write_resolved(struct buffer *json, const struct code_range *range, uint64_t address);

void symbol_write_native(struct buffer *json, const struct native_module *module, const struct native_symbol *symbol,
                         uint64_t address);

void symbol_write_doubts(struct buffer *json, bool uncertain, bool before_horizon);

#endif
