/* When exited processes are forgotten: by age, by number and for memory. For the loop's thread, with the state lock. */
#ifndef SERVER_SESSIONS_EXPIRY_H
#define SERVER_SESSIONS_EXPIRY_H

#include "server/processes/process.h"

/* When it exits, and when it is forgotten. */
void expiry_add(struct process *process);
void expiry_remove(struct process *process);

/* Has the oldest forgotten in its time. Call it when that time changes. */
void expiry_review(void);

/* A process that calls exec gets a new id. Its old ones then yield its pid and name, and go if they are empty. */
void expiry_note_successor(const struct process *successor);

/* Forgets the one that exited first, if there is one. */
void expiry_make_room(void);

void expiry_close(void);

#endif
