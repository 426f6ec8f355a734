/* The lock on the code table and all that reports it. It is taken after the agent's lock, and never held for long. */
#ifndef AGENT_CODE_LOCK_H
#define AGENT_CODE_LOCK_H

void code_lock(void);
void code_unlock(void);

/* For the agent's own thread, which works in short turns: lets a waiting compiler go first. */
void code_lock_politely(void);

/* In a forked child, where those who waited are gone. */
void code_unlock_in_child(void);

#endif
