/* What a summary has found so far. Only this folder uses it. */
#ifndef SERVER_QUERIES_TALLY_H
#define SERVER_QUERIES_TALLY_H

#include "server/base/hash.h"
#include "server/filters/advice.h"
#include "server/queries/distribution.h"
#include "server/queries/summary.h"
#include "server/queries/top_values.h"

/* The events of one provider and name, from every process in which the field has one type. */
struct group {
    UT_hash_handle hh;
    const struct schema *schema; /* of one of them */
    enum ringside_type type;     /* 0 if they have no such field */
    uint64_t count;
    uint64_t spans;  /* that ended */
    uint64_t values; /* events that gave the field */
    struct distribution distribution;
    struct top_values top;
    char key[];
};

struct bucket {
    int64_t start;
    uint64_t count;
    uint64_t lost;
    enum ringside_type max_type; /* 0 if there is none */
    uint64_t max_rank;
};

struct summary {
    struct session_reader reader;
    struct selection selection;
    struct question question;
    warning_list warnings;
    size_t memory;

    /* The time that rates are over. */
    int64_t from;
    int64_t to;
    int64_t first_held; /* the time of the session's earliest record */
    uint64_t first_seq;
    uint64_t last_seq;

    uint64_t lost;
    uint64_t gap;
    struct type_table types;
    struct group *groups;
    ARRAY_OF(struct bucket) series; /* by time */
    size_t last_bucket;
};

void summary_write(struct buffer *json, struct summary *summary);

#endif
