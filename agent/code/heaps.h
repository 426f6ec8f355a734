/* The process's code heaps, behind the public calls. */
#ifndef AGENT_CODE_HEAPS_H
#define AGENT_CODE_HEAPS_H

#include "agent/code/table.h"

/* With the code lock: every heap, by id. */
const struct span_tree *code_heaps(void);

/* With the agent's lock, before the first range: opens the files for perf that the environment asks for. */
void code_heaps_prepare(void);

/* With the agent's lock, in a forked child. */
void code_heaps_continue_in_child(void);

#endif
