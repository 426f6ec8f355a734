/* The names and fields of the runtime's own events, which a nettrace stream does not describe. */
#ifndef SERVER_ATTACH_DOTNET_RUNTIME_EVENTS_H
#define SERVER_ATTACH_DOTNET_RUNTIME_EVENTS_H

#include "server/attach/dotnet/layout.h"

struct runtime_field {
    enum dotnet_type type;
    const char *name;
    uint32_t since; /* the version of the event that added it */
};

struct runtime_event {
    uint32_t id;
    const char *name;
    const struct runtime_field *fields; /* ends in one with no name */
};

/* NULL if it is not known. */
const struct runtime_event *runtime_event_of(uint32_t id);

#endif
