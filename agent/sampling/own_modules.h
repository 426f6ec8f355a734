/* Finding the unwind tables of the host's modules, with no lock. */
#ifndef AGENT_SAMPLING_OWN_MODULES_H
#define AGENT_SAMPLING_OWN_MODULES_H

#include "proto/control.h"
#include "proto/unwind/unwind.h"

/* For `find_module`. Safe in a signal handler. */
bool own_modules_find(struct unwinder *unwinder, uint64_t address, struct unwind_module *module);

/* For a thread that may take the loader's lock, whenever it has asked for these counts. */
void own_modules_refresh(struct loader_counts counts);

#endif
