/* The names of type and method handles. The caller holds the agent's lock. */
#ifndef AGENT_PGO_NAMES_H
#define AGENT_PGO_NAMES_H

#include "proto/pgo/method.h"

/* 0, -EINVAL or -ENAMETOOLONG. Needs no lock. */
int pgo_name_check(const char *name);

/* Gives a live sample its handle's name, if there is one. The text is never freed. */
pgo_handle_visitor pgo_name_sample;

/* Trades a loaded sample's name for this run's handle. A live sample stays as it is. */
pgo_handle_visitor pgo_resolve_sample;

#endif
