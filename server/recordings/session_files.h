/* Recordings, as sessions see them. */
#ifndef SERVER_RECORDINGS_SESSION_FILES_H
#define SERVER_RECORDINGS_SESSION_FILES_H

#include "server/sessions/files.h"

extern const struct session_files recorded_files;

#endif
