/* The methods that have counters. The agent keeps its own copy of each schema, and believes nothing in the memory. */
#ifndef AGENT_PGO_METHODS_H
#define AGENT_PGO_METHODS_H

#include "proto/pgo/method.h"

/* Never changed or freed once it is listed. */
struct pgo_allocation {
    const struct pgo_allocation *earlier;
    const struct pgo_allocation *earlier_of_method;
    struct pgo_method method; /* with no data */
    void *counters;
};

/* Checks a caller's arguments, and fills in the name, id and hash. Returns as ringside_pgo_layout does. No lock. */
ssize_t pgo_identify(struct pgo_method *method, const struct ringside_pgo_method *given,
                     const struct ringside_pgo_entry *schema, size_t entries);

/* With the agent's lock: the latest of all, and the latest with that name, id and hash. */
const struct pgo_allocation *pgo_allocations_all(void);
const struct pgo_allocation *pgo_allocations_of(const struct pgo_method *method);

#endif
