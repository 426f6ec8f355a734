/* What ringside_start was asked for: its options, overridden by the environment. */
#ifndef AGENT_SETTINGS_H
#define AGENT_SETTINGS_H

#include "proto/agent_variables.h"
#include "proto/control.h"

struct settings {
    char name[RINGSIDE_MAX_NAME + 1];
    char runtime[sizeof(((struct hello *)0)->runtime)];
    struct sockaddr_un socket;
    bool checks_server; /* its user must be root, the host's own, or `server_uid` */
    uid_t server_uid;
    bool follow_forks;
    enum signal_policy signals;
    enum sampler_choice sampler;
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
