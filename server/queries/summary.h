/* Counts, rates, quantiles and top values of a session's events, found in one pass and in bounded memory. */
#ifndef SERVER_QUERIES_SUMMARY_H
#define SERVER_QUERIES_SUMMARY_H

#include "server/base/buffer.h"
#include "server/base/limits.h"
#include "server/sessions/selection.h"

/* As the user typed them; any may be NULL. */
struct question_text {
    const char *field;
    const char *top;
    const char *quantiles;
    const char *interval;
};

enum asked_value {
    ASKED_NOTHING,
    ASKED_FIELD,
    ASKED_DURATION,
    ASKED_TID,
    ASKED_PROCESS,
};

struct question {
    enum asked_value asked;
    char field[RINGSIDE_MAX_NAME + 1];
    uint64_t top;
    double quantiles[LIMIT_SUMMARY_QUANTILES];
    size_t quantile_count;
    int64_t interval; /* 0: no series */
};

bool question_parse(struct question *question, const struct question_text *text, struct error *error);

/* These two are for the loop's thread, with the state lock. It takes over the selection. */
struct summary *summary_open(struct session *session, const struct selection *selection,
                             const struct question *question);
void summary_close(struct summary *summary);

enum summary_progress {
    SUMMARY_GOES_ON,
    SUMMARY_DONE,
    SUMMARY_FAILED,
};

/* For a worker: some milliseconds of the work. The last step writes the answer to `json`. */
enum summary_progress summary_step(struct summary *summary, struct buffer *json, struct error *error);

#endif
