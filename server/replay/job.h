/* What a replay is asked to do, and what it finds. A diff is a replay whose base is a compiler and not the record. */
#ifndef SERVER_REPLAY_JOB_H
#define SERVER_REPLAY_JOB_H

#include "server/collections/numbers.h"
#include "server/replay/player.h"

enum side {
    SIDE_BASE,
    SIDE_NEW,
    SIDE_COUNT
};

struct replay_job {
    struct collection_reader *reader;
    number_set contexts;
    struct compiler_choice compilers[SIDE_COUNT]; /* a base with no plug-in is what was recorded */
    unsigned workers;                             /* 0: compile in this process, as under a debugger */
    unsigned repeats;                             /* of each compilation; the fastest counts */
    int64_t timeout;                              /* for one compilation */
    int results_fd; /* -1, or where each side's result is written, after its size as a u64 */
};

/* The name, whether a context so judged is listed, and the exit status that it brings. The lowest but 0 wins. */
#define EACH_VERDICT(VERDICT)                 \
    VERDICT(IDENTICAL, "identical", false, 0) \
    VERDICT(CHANGED, "changed", true, 0)      \
    VERDICT(UNCHECKED, "unchecked", false, 0) \
    VERDICT(SKIPPED, "skipped", false, 0)     \
    VERDICT(DIFFERENT, "different", true, 2)  \
    VERDICT(MISSING, "missing", true, 3)      \
    VERDICT(FAILED, "failed", true, 1)        \
    VERDICT(LOST, "lost", true, 1)

#define VERDICT_ENUMERATOR(constant, ...) VERDICT_##constant,

enum verdict {
    EACH_VERDICT(VERDICT_ENUMERATOR) VERDICT_COUNT
};

extern const struct verdict_traits {
    const char *name;
    bool is_listed;
    int exit_status;
} verdicts[VERDICT_COUNT];

/* Of one side's code, for one context or summed over those that have code on both sides. */
struct measures {
    uint64_t code_bytes;
    uint64_t pgo_entries;
    uint64_t pgo_bytes; /* only in a finding */
    uint64_t compile_ns;
};

struct tally {
    uint64_t verdicts[VERDICT_COUNT];
    uint64_t rejected;    /* among the identical: the compiler gave up on both sides, in the same words */
    uint64_t new_layouts; /* contexts whose PGO schema is not the base's */
    uint64_t smaller, larger;
    uint64_t compile_ns; /* of every compilation that returned */
    struct measures sides[SIDE_COUNT];
};

struct finding {
    uint64_t context;
    uint64_t count; /* of contexts from that one on; over 1 only for lost ones with no names */
    enum verdict verdict;
    bool is_measured;
    struct measures sides[SIDE_COUNT];
    char *name;
    char *detail;
};

typedef ARRAY_OF(struct finding) finding_list;

struct replay_report {
    struct tally tally;
    finding_list findings[VERDICT_COUNT]; /* each in order; past LIMIT_REPLAY_FINDINGS, the largest changes */
    int64_t elapsed;
};

static inline int64_t finding_growth(const struct finding *finding)
{
    return (int64_t)(finding->sides[SIDE_NEW].code_bytes - finding->sides[SIDE_BASE].code_bytes);
}

static inline bool job_is_diff(const struct replay_job *job)
{
    return job->compilers[SIDE_BASE].plugin != NULL;
}

#endif
