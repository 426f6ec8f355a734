/* What the server asks of an agent. For the loop's thread, with the state lock, unless a call says otherwise. */
#ifndef SERVER_AGENTS_REQUESTS_H
#define SERVER_AGENTS_REQUESTS_H

#include "server/agents/link.h"

/* Its context is the link. */
extern const struct process_feed link_feed;

/* Delivers all that the process has published, and its counters. */
void link_catch_up(struct link *link);

void link_follow_modules(struct link *link);

/* Asks the live ones among these processes for their threads' names. The result is for the second call. */
uint32_t links_name_threads(struct origin *const *origins, size_t count);
bool links_have_named_threads(struct origin *const *origins, size_t count, uint32_t serial);

/* These two are also for the drain thread. */
void link_send_due(struct link *link);
void link_send_reclaim(struct link *link);

#endif
