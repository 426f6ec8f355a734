/*
 * A process's PGO memory, mapped for reading. It outlasts the process, and all that is in it is untrusted. Holding and
 * releasing need the state lock; any thread may read a region that is held.
 */
#ifndef SERVER_PGO_REGION_H
#define SERVER_PGO_REGION_H

#include "server/pgo/report.h"

struct pgo_region;

/* Never fails: with -1, or a memfd that will not do, reading gives the fault. It does not keep the descriptor. */
void pgo_region_replace(struct pgo_region **place, int memfd);

/* All three take NULL, which stands for a process with no counters. */
struct pgo_region *pgo_region_hold(struct pgo_region *region);
void pgo_region_release(struct pgo_region *region);

/* Fills an empty report with the hottest of the chosen methods, in order. False if the memory budget has no room for
 * them. Free its profile either way. */
bool pgo_region_read(const struct pgo_region *region, const struct pgo_choice *choice, struct pgo_report *report,
                     struct error *error);

#endif
