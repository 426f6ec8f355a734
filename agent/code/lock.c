#include "agent/code/lock.h"

#include <pthread.h>
#include <sched.h>

#include "agent/host.h"
#include "proto/processor.h"

/* About as long as one turn of a rundown. Sleeping and being woken would cost a compiler several times that. */
#define SPINS 400
#define POLITE_YIELDS 4

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static uint32_t waiters;

void code_lock(void)
{
    locks_held++;
    if (likely(pthread_mutex_trylock(&mutex) == 0))
        return;
    fetch_add(&waiters, 1);
    bool taken = false;
    for (int spin = 0; spin < SPINS && !taken; spin++) {
        processor_relax();
        taken = pthread_mutex_trylock(&mutex) == 0;
    }
    if (!taken)
        pthread_mutex_lock(&mutex);
    fetch_sub(&waiters, 1);
}

void code_lock_politely(void)
{
    for (int turn = 0; turn < POLITE_YIELDS && load_relaxed(&waiters) > 0; turn++)
        sched_yield();
    code_lock();
}

void code_unlock(void)
{
    pthread_mutex_unlock(&mutex);
    locks_held--;
}

void code_unlock_in_child(void)
{
    waiters = 0;
    code_unlock();
}
