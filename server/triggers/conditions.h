/* Noticing what a trigger waits for. Only this folder uses it, on the loop's thread and with the state lock. */
#ifndef SERVER_TRIGGERS_CONDITIONS_H
#define SERVER_TRIGGERS_CONDITIONS_H

#include "server/triggers/trigger.h"

bool condition_start(struct trigger *trigger, struct error *error);
void condition_stop(struct trigger *trigger);

/* Polls only while there is something to poll for, and lets a spent trigger's events be disabled. */
void condition_review(struct trigger *trigger);

/* The process has just connected, or exited. */
void condition_note_process(struct trigger *trigger, struct process *process);

void condition_advise(struct trigger *trigger, warning_list *warnings);

#endif
