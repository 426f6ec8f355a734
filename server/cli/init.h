/*
 * What a container's first process owes it. The kernel drops each signal that PID 1 has no handler for, and hands it
 * every orphan. So the command runs in a child, where signals work as anywhere else.
 */
#ifndef SERVER_CLI_INIT_H
#define SERVER_CLI_INIT_H

/*
 * Call it before there are threads. As PID 1 it returns only in a child; the parent passes signals on, reaps, and exits
 * with the child's status, or 128 plus its signal.
 */
void init_stand_in(void);

#endif
