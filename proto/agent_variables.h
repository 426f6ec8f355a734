/* What an agent makes of its variables, where `ringside doctor` must come to the same answer for another process. */
#ifndef PROTO_AGENT_VARIABLES_H
#define PROTO_AGENT_VARIABLES_H

#include <sys/types.h>

#include "proto/socket_path.h"

/* RINGSIDE_SIGNALS */
enum signal_policy {
    SIGNALS_RUNNING,
    SIGNALS_OFF,
    SIGNALS_ALL,
};

/* RINGSIDE_SAMPLER */
enum sampler_choice {
    SAMPLER_CHOICE_AUTO,
    SAMPLER_CHOICE_PERF,
    SAMPLER_CHOICE_SIGNAL,
};

/* In the order of those, with the default first and NULL last. */
extern const char *const signal_policy_words[];
extern const char *const sampler_choice_words[];

/* The index of the value among the words; 0 for NULL, and -1 if it is none of them. */
int variable_choice(const char *value, const char *const *words);

/* RINGSIDE_SERVER_UID. For NULL, and with false for what is no uid, it gives root's. */
bool variable_uid(const char *value, uid_t *uid);

/* The socket at `path`, for a process in `folder`, which may be NULL. False if the path is too long. */
bool variable_socket(const char *path, const char *folder, struct sockaddr_un *address);

static inline bool sampler_may_signal(enum sampler_choice choice, enum signal_policy signals)
{
    return signals != SIGNALS_OFF && choice != SAMPLER_CHOICE_PERF;
}

/* There is no asking a filter whether it answers perf_event_open with an error, or by killing the process. */
static inline bool sampler_heeds_seccomp(enum sampler_choice choice)
{
    return choice == SAMPLER_CHOICE_AUTO;
}

#endif
