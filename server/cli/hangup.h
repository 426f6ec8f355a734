/* For the commands that end on a hang-up, and must not under nohup. */
#ifndef SERVER_CLI_HANGUP_H
#define SERVER_CLI_HANGUP_H

#include <signal.h>
#include <stdbool.h>

/* Ask before blocking the signal or giving it a handler: with either it arrives, though it was ignored. */
static inline bool hangup_is_ignored(void)
{
    struct sigaction action;
    return sigaction(SIGHUP, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

#endif
