/*
 * The program that reads ELF and DWARF for the server. It is a process of its own, so that a bad file can crash, hang
 * or bloat only that. For the worker's thread.
 */
#ifndef SERVER_NATIVE_SYMBOLIZER_PROCESS_H
#define SERVER_NATIVE_SYMBOLIZER_PROCESS_H

#include "server/base/buffer.h"
#include "server/native/module.h"

/* Starts it if need be. Returns NULL with its reply in `reply`, or says why there is none. */
const char *symbolizer_ask(const struct native_module *module, struct wire_question *question, struct buffer *reply);

void symbolizer_stop(void);

#endif
