#include "agent/sampling/signal_chain.h"

#include <pthread.h>
#include <string.h>
#include <ucontext.h>

#include "agent/host.h"

#define MAX_HOSTS_ACTIONS 16

/* In `si_errno`, with a bit for each action that has had the signal. A host's handler may pass it back to us. */
#define PASSED_ON 0x52490000
#define ACTION_BITS ((1 << MAX_HOSTS_ACTIONS) - 1)

/* Each has a handler of ours to itself, and never changes, since the host may keep that handler for any time. */
static struct sigaction hosts_actions[MAX_HOSTS_ACTIONS];
static size_t action_count;
static signal_taker *take;

static bool is_function(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static void pass_on(size_t place, int number, siginfo_t *info, ucontext_t *context)
{
    const struct sigaction *action = &hosts_actions[place];
    int visited = (info->si_errno & ~ACTION_BITS) == PASSED_ON ? info->si_errno : PASSED_ON;
    if (!is_function(action) || visited & 1 << place)
        return;
    info->si_errno = visited | 1 << place;
    sigset_t mask = action->sa_mask, before;
    for (int other = 1; other < NSIG; other++)
        if (sigismember(&context->uc_sigmask, other) == 1 || (other == number && !(action->sa_flags & SA_NODEFER)))
            sigaddset(&mask, other);
    pthread_sigmask(SIG_SETMASK, &mask, &before);
    if (action->sa_flags & SA_SIGINFO)
        action->sa_sigaction(number, info, context);
    else
        action->sa_handler(number);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

#define EACH_PLACE(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15)
#define DEFINE_HANDLER(place)                                              \
    static void handle_##place(int number, siginfo_t *info, void *context) \
    {                                                                      \
        if (!load_acquire(&take)(info, context))                           \
            pass_on(place, number, info, context);                         \
    }
#define LIST_HANDLER(place) handle_##place,

EACH_PLACE(DEFINE_HANDLER)
static void (*const handlers[])(int, siginfo_t *, void *) = {EACH_PLACE(LIST_HANDLER)};
_Static_assert(COUNT_OF(handlers) == MAX_HOSTS_ACTIONS, "a handler for each action");

/* The host's action behind this one, or NULL if this one is the host's. */
static const struct sigaction *behind(const struct sigaction *action)
{
    for (size_t place = 0; place < MAX_HOSTS_ACTIONS; place++)
        if (action->sa_sigaction == handlers[place])
            return &hosts_actions[place];
    return NULL;
}

/* The kernel fills only the start of a mask. */
static bool is_same(const struct sigaction *a, const struct sigaction *b)
{
    return a->sa_handler == b->sa_handler && a->sa_flags == b->sa_flags &&
           memcmp(&a->sa_mask, &b->sa_mask, (NSIG - 1) / 8) == 0;
}

/* The action itself if it is ours, or if there is no room for it. */
static struct sigaction in_front_of(const struct sigaction *theirs)
{
    size_t place = 0;
    while (place < action_count && !is_same(&hosts_actions[place], theirs))
        place++;
    if (behind(theirs) || place == MAX_HOSTS_ACTIONS)
        return *theirs;
    if (place == action_count)
        hosts_actions[action_count++] = *theirs;
    struct sigaction ours = {.sa_sigaction = handlers[place], .sa_flags = SA_SIGINFO | SA_ONSTACK};
    ours.sa_flags |= is_function(theirs) ? theirs->sa_flags & SA_RESTART : SA_RESTART;
    /* No other handler can then jump out of a walk. */
    sigfillset(&ours.sa_mask);
    return ours;
}

static struct sigaction without_ours(const struct sigaction *action)
{
    return behind(action) ? *behind(action) : *action;
}

/* There is no compare-and-swap for actions. One that the host installs between the look and the change comes back. */
static void change_action(struct sigaction (*changed)(const struct sigaction *action))
{
    struct sigaction current, replaced;
    if (sigaction(SAMPLING_SIGNAL, NULL, &current) != 0)
        return;
    struct sigaction wanted = changed(&current);
    if (is_same(&wanted, &current) || sigaction(SAMPLING_SIGNAL, &wanted, &replaced) != 0 ||
        is_same(&replaced, &current))
        return;
    wanted = changed(&replaced);
    sigaction(SAMPLING_SIGNAL, &wanted, NULL);
}

void signal_chain_enter(signal_taker *taker)
{
    store_release(&take, taker);
    change_action(in_front_of);
}

void signal_chain_leave(void)
{
    change_action(without_ours);
}

bool signal_chain_is_first(void)
{
    struct sigaction current;
    return sigaction(SAMPLING_SIGNAL, NULL, &current) == 0 && behind(&current);
}
