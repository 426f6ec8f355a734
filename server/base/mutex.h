/* Holding a mutex until the enclosing block is left. */
#ifndef SERVER_BASE_MUTEX_H
#define SERVER_BASE_MUTEX_H

#include <pthread.h>

#include "proto/basics.h"

static inline void mutex_unlock_on_leaving(pthread_mutex_t *const *mutex)
{
    pthread_mutex_unlock(*mutex);
}

#define WITH_MUTEX(mutex)                                                                        \
    __attribute__((unused)) CLEANUP(mutex_unlock_on_leaving) pthread_mutex_t *const held_mutex = \
        (pthread_mutex_lock(mutex), (mutex))

#endif
