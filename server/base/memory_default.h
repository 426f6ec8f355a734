/* How much memory the server may count on when nobody says. */
#ifndef SERVER_BASE_MEMORY_DEFAULT_H
#define SERVER_BASE_MEMORY_DEFAULT_H

#include "proto/basics.h"

#define MEMORY_LEAST_BUDGET (32 * MIB)

/*
 * The least of half its cgroup's limit, half its `ulimit -d`, and a quarter of its `ulimit -v` and of the machine's
 * memory. `root` stands before /proc and /sys, and is empty but in tests.
 */
uint64_t memory_default_budget(const char *root);

#endif
