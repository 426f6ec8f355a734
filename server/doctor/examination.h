/* What `ringside doctor` knows and has found. Its checks read /proc and the status of files, and connect to nothing. */
#ifndef SERVER_DOCTOR_EXAMINATION_H
#define SERVER_DOCTOR_EXAMINATION_H

#include "server/base/allocate.h"
#include "server/base/files.h"
#include "server/json/reader.h"
#include "server/processes/target.h"

enum severity {
    SEVERITY_OK,
    SEVERITY_NOTE, /* it works, or may, but not as well as it could */
    SEVERITY_PROBLEM,
};

struct finding {
    const char *check; /* scripts go by these names */
    enum severity severity;
    char *detail;
    char *remedy; /* may be NULL */
};

struct subject {
    bool is_open;
    struct target target;
    struct buffer status; /* its file of that name, with a NUL after it */
};

struct examination {
    struct subject host;
    struct subject server; /* open only if it is on this machine, and this user may look into it */
    const char *socket;    /* as the server names it; NULL if no server answered */
    bool sees_socket;      /* then `socket_file` is the server's */
    struct stat socket_file;
    const cJSON *processes; /* the server's list, or NULL */
    bool has_agent;         /* the host's is running */
    ARRAY_OF(struct finding) findings;
};

PRINTF_LIKE(4)
void add_finding(struct examination *examination, const char *check, enum severity severity, const char *format, ...);

/* For the last finding. */
PRINTF_LIKE(2) void add_remedy(struct examination *examination, const char *format, ...);

void examination_close(struct examination *examination);

bool subject_open(struct subject *subject, pid_t pid, struct error *error);
void subject_close(struct subject *subject);

/* The first number of a kernel's setting, such as "perf_event_paranoid". */
long kernel_setting(const char *name, long otherwise);

/* Whether it is in this command's namespace of that kind, such as "mnt". */
bool subject_shares_namespace(const struct subject *subject, const char *kind);

/* As the machine's first user namespace does. */
bool subject_maps_all_users(const struct subject *subject);

/* One in a user namespace of its own does not count. */
bool subject_has_capability(const struct subject *subject, unsigned capability);

/* Of what a path leads to, as it sees that path. Returns 0 or an errno. */
int subject_stat(const struct subject *subject, const char *path, struct stat *status);

/* socket.c: finds the server's socket and process. */
void locate_server(struct examination *examination);

/* socket.c: whether the host's settings lead it to that socket. If not, a problem has been added. */
bool check_socket(struct examination *examination);

/* presence.c */
void check_presence(struct examination *examination);

/* profiling.c: the kernel's settings and the server's limits, and then the host, if there is one. */
void check_profiling(struct examination *examination);

#endif
