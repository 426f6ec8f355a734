/* Telling a connected server of code changes, through the pool that events cannot take. */
#ifndef AGENT_CODE_REPORT_H
#define AGENT_CODE_REPORT_H

#include "agent/code/table.h"

/* These two take the code lock; the others need it held. */
void code_report_start(void);
void code_report_stop(void);

/* A change that finds no room is counted, and the server then asks for a rundown. */
void code_report_change(enum code_operation operation, const struct range *range, uint64_t old_start);
void code_report_heap(enum code_operation operation, const struct ringside_code_heap *heap);

/* For a rundown, which tries again: false if there is no room. */
bool code_report_present_range(const struct range *range);
bool code_report_present_heap(const struct ringside_code_heap *heap);
bool code_report_rundown_begin(void);
bool code_report_rundown_end(uint32_t serial);

/* A rundown leaves half the pool to live changes. */
bool code_report_has_room_for_rundown(void);

/* In a forked child, whose lane leads to its parent's memory. */
void code_report_forget(void);

#endif
