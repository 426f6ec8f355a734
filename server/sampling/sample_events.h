/* The events of the provider Ringside-Profile, in which a session keeps its samples. Any thread. */
#ifndef SERVER_SAMPLING_SAMPLE_EVENTS_H
#define SERVER_SAMPLING_SAMPLE_EVENTS_H

#include "proto/schema.h"

#define PROFILE_PROVIDER "Ringside-Profile"

enum sample_event {
    SAMPLE_EVENT_SAMPLE, /* it has a stack, and says how it was taken, so that any part of a log stands alone */
    SAMPLE_EVENT_LOST,
    SAMPLE_EVENT_NOTICE,
    SAMPLE_EVENT_COUNT,
};

extern const struct schema sample_event_schemas[SAMPLE_EVENT_COUNT];

/* Which of them it is, perhaps with more fields at its end; else SAMPLE_EVENT_COUNT. */
enum sample_event sample_event_of(const struct schema *schema);

#endif
