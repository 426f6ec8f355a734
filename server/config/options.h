/*
 * The server's options. Each row of the one table is a flag, a RINGSIDE_ variable and a key of [server], and yields its
 * help, its completion and its checks. To add one: a member here, a row in options.c, a line in docs/config.md, and
 * its use in cli/serve_settings.c.
 */
#ifndef SERVER_CONFIG_OPTIONS_H
#define SERVER_CONFIG_OPTIONS_H

#include "server/base/allocate.h"
#include "server/base/error.h"

#define DEFAULT_LISTEN "127.0.0.1:7464"
#define MAX_SERVER_OPTIONS 48

/* A text that was not given, and has no default, is NULL. */
struct server_options {
    const char *listen;
    const char *socket;
    const char *data_dir;
    uint64_t quota;

    uint64_t memory_budget; /* 0 if it was not given */
    uint64_t max_processes;
    uint64_t max_sessions;
    uint64_t max_connections;
    uint64_t max_request_rate;
    int64_t request_timeout;
    int64_t keep_exited;

    int log_level;
    int log_format;

    const char *token_file;
    const char *read_token_file;
    bool no_auth;
    const char *tls_cert;
    const char *tls_key;
    const char *tls_client_ca;
    text_list allow_host;
    text_list allow_origin;
    text_list allow_user;

    const char *pyroscope;
    const char *pyroscope_process;
    const char *pyroscope_frequency;
    const char *pyroscope_mode;
    const char *pyroscope_interval;
    text_list pyroscope_label;
    text_list pyroscope_header;
};

/* With the type of its member. */
enum option_type {
    OPTION_TEXT,     /* const char * */
    OPTION_LIST,     /* text_list */
    OPTION_SWITCH,   /* bool */
    OPTION_CHOICE,   /* int: the index among `choices` */
    OPTION_SIZE,     /* uint64_t */
    OPTION_COUNT,    /* uint64_t */
    OPTION_DURATION, /* int64_t */
};

/* What a reload does with a new value. */
enum option_change {
    CHANGE_AT_RESTART,
    CHANGE_LIVE,
    CHANGE_LIVE_UNDER_TLS, /* unless TLS itself would begin or end */
};

struct server_option {
    const char *name;     /* as a flag, with no dashes before it */
    const char *argument; /* for the help; NULL for a switch */
    const char *help;
    enum option_type type;
    size_t offset;
    const char *preset;          /* the default, as a user would write it; may be NULL */
    char *(*find_default)(void); /* for --check, where a member that is left empty stands for this; to be freed */
    const char *choices;         /* such as "text json" */
    uint64_t least;              /* of a size, count or duration */
    uint64_t most;               /* 0: there is no bound */
    enum option_change change;
    bool is_secret; /* its value is never shown */
};

/* Ends in a row with no name. */
extern const struct server_option server_option_table[];

/* Such as "data_dir" and "RINGSIDE_DATA_DIR". */
struct option_name {
    char text[64];
};
struct option_name server_option_key(const struct server_option *option);
struct option_name server_option_variable(const struct server_option *option);

/* Sets its member, which may then point into `texts`. The last text counts, but for a list. Errors begin "--NAME". */
bool server_option_parse(const struct server_option *option, const text_list *texts, struct server_options *values,
                         struct error *error);

static inline const void *server_option_member(const struct server_option *option, const struct server_options *values)
{
    return (const char *)values + option->offset;
}

#endif
