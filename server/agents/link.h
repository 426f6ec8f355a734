/* One agent's connection, from its hello to its exit. For the loop's thread, unless a call says otherwise. */
#ifndef SERVER_AGENTS_LINK_H
#define SERVER_AGENTS_LINK_H

#include "server/agents/delivery.h"
#include "server/base/loop.h"

struct link {
    LIST_ENTRY(link) entry;
    uint32_t pid; /* its process's, where a search of all links finds it at once */
    int socket;   /* -1 once the agent has closed it */
    int pidfd;
    uv_poll_t *socket_poll;
    uv_poll_t *exit_poll;
    uv_timer_t *timer; /* for the hello; later, for the agent to come back */
    uint64_t instance[2];
    struct delivery delivery; /* its `process` is NULL before the hello */

    /* What a full socket refused, to be sent again. */
    bool rules_due;
    bool rundown_due;
    bool resume_due;

    /* Serials of MESSAGE_NAME_THREADS. One is out at a time, so that a silent agent's socket does not fill up. */
    uint32_t names_wanted;
    uint32_t names_asked;
    uint32_t names_answered;

    /* The drain thread's. Times are CLOCK_MONOTONIC. */
    enum {
        LINK_POLLED,
        LINK_DOZING, /* the doorbell is armed, and one more pass covers a write that just missed it */
        LINK_ASLEEP,
    } wakefulness;
    bool is_awake; /* it is in the list of those that the next pass looks at */
    LIST_ENTRY(link) awake_entry;
    int64_t active_at;
    int64_t reviewed_at;
};

LIST_HEAD(link_list, link);

/* These need the state lock. */
const struct link_list *links_all(void);

/* Takes a socket that was just accepted. */
void link_create(int socket);

/* Reads the hellos that are waiting. */
void links_greet(void);

/* Reads what the process's agent has sent by now, if it has one. The caller holds the process. */
void link_hear_out(struct process *process);

/* Reads what is left of each process, and closes every link. */
void links_close_all(void);

/* Opens and closes what link_report_fault needs. */
void links_open(void);

/* Any thread: has the loop cut off every link whose delivery has a fault. */
void link_report_fault(void);

#endif
