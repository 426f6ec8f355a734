/*
 * Walks HotSpot's frames for the agent's stacks. Compiled code uses the frame pointer as any other register, so its
 * frames are stepped over by their sizes. Interpreted ones get the names of their methods.
 *
 * Unlike AsyncGetCallTrace this works on a blocked thread's stack from another thread, keeps the native frames in
 * between, and needs no jmethodID for every method that is loaded.
 */
#ifndef JVM_WALKER_H
#define JVM_WALKER_H

#include <jvmti.h>

/* Once, after hotspot_open. It does nothing on a JVM whose structures it does not know. */
void walker_open(jvmtiEnv *jvmti);

/* The JVM has made its interpreter and its code heaps. */
void walker_note_running(void);

#endif
