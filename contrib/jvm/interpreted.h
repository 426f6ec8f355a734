/* The method and line of an interpreter's frame, from HotSpot's own structures. Any pointer in them may be false. */
#ifndef JVM_INTERPRETED_H
#define JVM_INTERPRETED_H

#include <jvmti.h>
#include <ringside.h>
#include <stdbool.h>

/* A whole frame has at least so many below its frame pointer. */
#define INTERPRETED_FIXED_WORDS 9

/* Once, if hotspot_is_usable. False if it does not know this JVM's structures. */
bool interpreted_open(jvmtiEnv *jvmti);

/* For a walker. False if the frame pointer is not that of a whole frame. */
bool interpreted_add_name(struct ringside_frame *frame);

/* After each pause of the collector, without which no class is unloaded. Any thread. */
void interpreted_forget_names(void);

#endif
