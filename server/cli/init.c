#include "server/cli/init.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/basics.h"

#define SIGNALLED_STATUS 128

static void reap(pid_t command)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        if (pid == command)
            _exit(WIFEXITED(status) ? WEXITSTATUS(status) : SIGNALLED_STATUS + WTERMSIG(status));
}

static _Noreturn void supervise(pid_t command, const sigset_t *awaited)
{
    for (;;) {
        siginfo_t sent;
        int number = sigwaitinfo(awaited, &sent);
        if (number == SIGCHLD)
            reap(command);
        /* A key of the terminal has reached the child too, and a second Ctrl-C means more than the first. */
        else if (number == SIGHUP || (number > 0 && sent.si_code != SI_KERNEL))
            kill(command, number);
    }
}

void init_stand_in(void)
{
    if (getpid() != 1)
        return;
    static const int numbers[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    sigset_t awaited, before;
    sigemptyset(&awaited);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(&awaited, numbers[i]);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &awaited, &before);
    /* If there can be no child, the command still runs. */
    pid_t command = fork();
    if (command > 0)
        supervise(command, &awaited);
    sigprocmask(SIG_SETMASK, &before, NULL);
}
