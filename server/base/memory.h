/*
 * The memory budget. What is in use is measured, not added up: it is the anonymous memory that the kernel says the
 * server holds, so nothing that the server or a library allocates escapes it, and an allocation pays nothing for it.
 * Whatever grows asks here first, once for a block or a request and never for a record. Any thread.
 */
#ifndef SERVER_BASE_MEMORY_H
#define SERVER_BASE_MEMORY_H

#include "server/base/error.h"

/* Each may take the server up to so many percent of the budget, so that what is kept can always be read and deleted. */
enum memory_purpose {
    MEMORY_HISTORY = 70, /* logs, and unloaded code */
    MEMORY_WORK = 85,    /* processes and their code, profiles, queues */
    MEMORY_REPLIES = 100,
};

/* Once, before there are threads. 0 asks for the default. Until then there is no budget. */
void memory_set_budget(uint64_t bytes);

/* It is less than what was set while the system refuses memory. */
uint64_t memory_budget(void);
uint64_t memory_used(void);

bool memory_has_room(enum memory_purpose purpose, size_t bytes);

/* The same, for new work: the refusal is counted, and the error says what was refused, such as "a new session". */
bool memory_admit(enum memory_purpose purpose, size_t bytes, const char *what, struct error *error);

/* For work that holds `held` bytes, and has a visible way to do without more. A little is always allowed. */
bool memory_may_grow(size_t held);

#define MEMORY_SHARES 8

/* `most`, or one share of the budget if that is less. It never changes, so a loop and its result may both ask. */
size_t memory_share(size_t most);

/* For what the kernel holds on the server's account outside its anonymous memory: rings, memfds, page tables. */
void memory_charge(size_t bytes);
void memory_refund(size_t bytes);

#endif
