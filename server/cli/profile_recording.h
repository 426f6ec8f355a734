/* The profile in a recording, read with no server. */
#ifndef SERVER_CLI_PROFILE_RECORDING_H
#define SERVER_CLI_PROFILE_RECORDING_H

#include "server/profiles/session_profile.h"

/* Takes over the selection. `process` may be NULL. NULL on error. */
struct profile *profile_of_recording(const char *path, struct selection *selection, const char *process,
                                     struct error *error);

#endif
