#include "server/base/state_lock.h"

#include <pthread.h>

/* A mutex alone lets a busy thread take it again and again. Whoever waits holds `turn`, and so is next. */
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t state = PTHREAD_MUTEX_INITIALIZER;

void state_lock(void)
{
    pthread_mutex_lock(&turn);
    pthread_mutex_lock(&state);
    pthread_mutex_unlock(&turn);
}

void state_unlock(void)
{
    pthread_mutex_unlock(&state);
}

void state_lock_yield(void)
{
    state_unlock();
    state_lock();
}
