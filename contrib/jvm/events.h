/* The provider Ringside-JVM: garbage collection pauses and threads. */
#ifndef JVM_EVENTS_H
#define JVM_EVENTS_H

#include <jvmti.h>

void events_open(jvmtiEventCallbacks *callbacks);

#endif
