/* Clocks and reporting for the benchmark programs. Each prints one line of JSON for each command that it reads. */
#ifndef TESTS_BENCH_MEASURE_H
#define TESTS_BENCH_MEASURE_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static inline int64_t clock_ns(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static inline void sleep_ns(int64_t duration)
{
    nanosleep(&(struct timespec){duration / 1000000000, duration % 1000000000}, NULL);
}

/* A command is a word and up to four numbers. */
struct bench_command {
    char name[32];
    long numbers[4];
};

static inline int read_command(struct bench_command *command)
{
    char line[256], *rest = line;
    fflush(stdout);
    if (!fgets(line, sizeof line, stdin))
        return 0;
    snprintf(command->name, sizeof command->name, "%s", strsep(&rest, " \n"));
    for (int i = 0; i < 4; i++)
        command->numbers[i] = rest ? strtol(rest, &rest, 10) : 0;
    return 1;
}

#endif
