/* Handlers for SIGURG that come and go, as a library's do: each calls the one that it replaced, and puts that back. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/programs/sampled_host.h"

static struct sigaction replaced[2];

/* The handlers that a raised signal reached, as the digits of a number. */
static void note(int digit, const siginfo_t *info)
{
    if (info->si_code == SI_TKILL)
        store_ordered(&counts.handlers, 10 * load_ordered(&counts.handlers) + (uint64_t)digit);
}

static void note_and_pass_on(int digit, siginfo_t *info, void *context)
{
    note(digit, info);
    if (replaced[digit - 1].sa_flags & SA_SIGINFO)
        replaced[digit - 1].sa_sigaction(SIGURG, info, context);
}

static void first(int number, siginfo_t *info, void *context)
{
    (void)number;
    note_and_pass_on(1, info, context);
}

static void second(int number, siginfo_t *info, void *context)
{
    (void)number;
    note_and_pass_on(2, info, context);
}

static void last(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    note(3, info);
}

static bool is_first_in_line(void (*handler)(int, siginfo_t *, void *))
{
    struct sigaction current;
    return sigaction(SIGURG, NULL, &current) == 0 && current.sa_sigaction == handler;
}

bool obey_for_handlers(const char *command, const char *argument)
{
    int number = (int)strtol(argument, NULL, 10);
    struct sigaction action = {.sa_sigaction = number == 1 ? first : second, .sa_flags = SA_SIGINFO | SA_RESTART};
    if (strcmp(command, "push") == 0) {
        /* In two steps, since the handler may run before sigaction has given what it replaced. */
        sigaction(SIGURG, NULL, &replaced[number - 1]);
        return sigaction(SIGURG, &action, NULL) == 0;
    }
    if (strcmp(command, "pop") == 0)
        return sigaction(SIGURG, &replaced[number - 1], NULL) == 0;
    if (strcmp(command, "variant") == 0) {
        action.sa_sigaction = last;
        sigaddset(&action.sa_mask, SIGRTMIN + number);
        return sigaction(SIGURG, &action, NULL) == 0;
    }
    if (strcmp(command, "await-agent") == 0) {
        while (is_first_in_line(first) || is_first_in_line(second) || is_first_in_line(last))
            usleep(1000);
        return true;
    }
    if (strcmp(command, "raise") != 0)
        return false;
    store_ordered(&counts.handlers, 0);
    return raise(SIGURG) == 0;
}
