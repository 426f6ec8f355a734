/* One row of a timeline: boxes, each of which stands for all that began in one column. For one thread at a time. */
#ifndef SERVER_EXPORTS_TIMELINE_ROW_H
#define SERVER_EXPORTS_TIMELINE_ROW_H

#include "server/base/allocate.h"

struct box {
    int64_t start; /* after the timeline's `from` */
    int64_t end;
    uint64_t count;
    double least; /* of readings */
    double most;

    /* Of the member that stands for the rest, which is the heaviest. */
    int64_t weight;
    int64_t member_start;
    uint64_t seq;
    uint32_t type;
    uint8_t outcome;

    uint8_t depth;
};

typedef ARRAY_OF(struct box) box_row;

/* Merges it into the row, which is in the order of columns. Returns whether the row has grown. */
bool row_merge(box_row *row, const struct box *box, int64_t pixel);

/* For pixels that have grown. */
void row_merge_again(box_row *row, int64_t pixel);

/* Sorts the wide spans, and gives them and the narrow ones a depth, so that each lies below what it is inside. */
void rows_stack(box_row *wide, box_row *narrow);

#endif
