/* What a replay found: gathering it, and writing it for programs. */
#ifndef SERVER_REPLAY_REPORT_H
#define SERVER_REPLAY_REPORT_H

#include "server/replay/job.h"

/* Copies the two texts. */
void replay_report_add(struct replay_report *report, struct finding finding, const char *name, const char *detail);

/* After the last has been added. */
void replay_report_order(struct replay_report *report);
void replay_report_free(struct replay_report *report);

/* Those whose code grew or shrank the most come first. */
void findings_sort_by_change(finding_list *findings);

uint64_t tally_total(const struct tally *tally);
int replay_exit_status(const struct replay_job *job, const struct replay_report *report);

/* A shell command that repeats one context. To be freed. */
char *replay_reproduction(const struct replay_job *job, uint64_t context);

void replay_report_write_json(struct buffer *json, const struct replay_job *job, const struct replay_report *report);
void replay_report_write_junit(struct buffer *xml, const struct replay_job *job, const struct replay_report *report);

#endif
