/* What ringside_start was asked for: its options, overridden by the environment. */
#ifndef AGENT_SETTINGS_H
#define AGENT_SETTINGS_H

#include "proto/control.h"
#include "proto/socket_path.h"

struct settings {
    char name[RINGSIDE_MAX_NAME + 1];
    char runtime[sizeof(((struct hello *)0)->runtime)];
    struct sockaddr_un socket;
    bool socket_is_default; /* anyone may have made that folder, so the server's user is checked */
    bool follow_forks;
    size_t buffer_bytes;
    int64_t connect_timeout;
    int64_t suspend;
};

/* Bad options are an error. A bad variable must not stop a production process, so it is a warning. */
int settings_read(struct settings *settings, const struct ringside_options *options);

/* The variable's value; NULL if it is unset or empty, or the program is setuid. */
const char *settings_variable(const char *name);

/* The index of the variable's value in `words`, which ends in NULL; 0 if it is unset or, with a warning, none. */
int settings_choice(const char *name, const char *const *words, const char *advice);

/* The agent may not print, so the server shows these. The caller of both holds the agent's lock. */
PRINTF_LIKE(1) void settings_warn(const char *format, ...);
const char *settings_warnings(void);

#endif
