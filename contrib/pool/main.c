/* example-pool [JOBS]: gives a pool that many jobs, each of which submits one more, and prints what a listener saw. */
#include <stdlib.h>
#include <sysexits.h>

#include "pool.h"
#include "tally.h"

#define THREADS 4
#define DEFAULT_JOBS 1000
#define MAX_JOBS 10000000

static void finish_job(void *pool)
{
    (void)pool;
}

static void start_job(void *pool)
{
    pool_submit(pool, finish_job, pool);
}

int main(int argc, char **argv)
{
    char *rest = "";
    unsigned long jobs = argc > 1 ? strtoul(argv[1], &rest, 10) : DEFAULT_JOBS;
    if (argc > 2 || *rest || jobs == 0 || jobs > MAX_JOBS) {
        fprintf(stderr, "usage: example-pool [JOBS], from 1 to %d\n", MAX_JOBS);
        return EX_USAGE;
    }

    /* The listener does not need this. With it, a server sees the same events. */
    ringside_start(&(struct ringside_options){.size = sizeof(struct ringside_options), .name = "pool"});

    struct tally tally;
    struct pool *pool = tally_open(&tally) ? pool_create(THREADS) : NULL;
    if (!pool) {
        perror("example-pool");
        return EXIT_FAILURE;
    }
    for (unsigned long job = 0; job < jobs; job++) {
        RINGSIDE_ACTIVITY_SCOPE(ringside_activity_create());
        pool_submit(pool, start_job, pool);
    }
    pool_destroy(pool);
    tally_close(&tally);
    tally_print(&tally, stdout);
    return EXIT_SUCCESS;
}
