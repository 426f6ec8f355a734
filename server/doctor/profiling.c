/* What stands in the way of each kind of sampling. For the server's part, it follows sampling/sources.c. */
#include <linux/capability.h>
#include <unistd.h>

#include "proto/agent_variables.h"
#include "server/doctor/examination.h"

/* Above this, kernels of Debian, Ubuntu and Android give perf events only to the privileged. */
#define MOST_PARANOIA 2
#define DEFAULT_FREE_LOCKED_KIB 516

/* For each processor: the least ring that a sampler asks for at first, and the least that it makes do with. */
#define USUAL_RING (512 * KIB)
#define SMALLEST_RING (256 * KIB)

static bool is_privileged(const struct subject *subject)
{
    return subject->is_open &&
           (subject_has_capability(subject, CAP_PERFMON) || subject_has_capability(subject, CAP_SYS_ADMIN));
}

static int choice_of(const struct subject *host, const char *name, const char *const *words)
{
    AUTO_FREE char *value = target_variable(&host->target, name);
    return MAX(variable_choice(value, words), 0);
}

/* Returns whether there is room for the rings of one profile. The server maps them, whoever opened the events. */
static bool check_locked_memory(struct examination *examination, long paranoia)
{
    static const char label[] = "Max locked memory";
    const struct subject *server = &examination->server;
    if (!server->is_open || paranoia < 0 || subject_has_capability(server, CAP_IPC_LOCK))
        return true;
    AUTO_BUFFER text = {0};
    char *end, *line = strstr(target_read(&server->target, "limits", &text), label);
    uint64_t limit = line ? strtoull(line + strlen(label), &end, 10) : 0;
    if (!line || end == line + strlen(label)) /* "unlimited" */
        return true;
    uint64_t processors = (uint64_t)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1), page = (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t each = (uint64_t)kernel_setting("perf_event_mlock_kb", DEFAULT_FREE_LOCKED_KIB) * KIB + limit / processors;
    if (each >= USUAL_RING + SMALLEST_RING + 2 * page)
        return true;
    bool fits_one = each >= SMALLEST_RING + page;
    add_finding(examination, "locked_memory", SEVERITY_NOTE,
                "the server may lock only %llu KiB of its own, which leaves room for %s",
                (unsigned long long)(limit / KIB),
                fits_one ? "one profile with perf events at a time" : "no perf events");
    add_remedy(examination, "raise the server's `ulimit -l` (LimitMEMLOCK in systemd) to 1 MiB for each processor and "
                            "profile, raise kernel.perf_event_mlock_kb, or give it CAP_IPC_LOCK");
    return fits_one;
}

static bool check_seccomp(struct examination *examination, enum sampler_choice sampler)
{
    const struct subject *host = &examination->host;
    if (!sampler_heeds_seccomp(sampler) || target_last_number(host->status.bytes, "\nSeccomp:", 0) == 0)
        return true;
    add_finding(
        examination, "seccomp", SEVERITY_NOTE,
        "it runs under a seccomp filter, which might kill it for opening perf events, so its agent does not try");
    add_remedy(examination, "if the filter allows perf_event_open, start it with RINGSIDE_SAMPLER=perf_event");
    return false;
}

static bool check_signals(struct examination *examination, enum sampler_choice sampler)
{
    enum signal_policy signals = choice_of(&examination->host, "RINGSIDE_SIGNALS", signal_policy_words);
    if (sampler_may_signal(sampler, signals))
        return true;
    add_finding(examination, "signals", SEVERITY_NOTE, "%s keeps its agent from sampling with signals",
                signals == SIGNALS_OFF ? "RINGSIDE_SIGNALS=off" : "RINGSIDE_SAMPLER=perf_event");
    add_remedy(examination, "start it without that variable, if it may be sent SIGURG");
    return false;
}

/* A server with no privilege must be of the same user, and not shut into a user namespace that the host is not in. */
static bool may_look_into(const struct subject *server, const struct subject *host)
{
    struct stat its, hosts;
    bool same_namespace = fstatat(server->target.folder, "ns/user", &its, 0) == 0 &&
                          fstatat(host->target.folder, "ns/user", &hosts, 0) == 0 && files_are_same(&its, &hosts);
    return server->target.uid == host->target.uid && (same_namespace || subject_maps_all_users(server));
}

static void check_host(struct examination *examination, bool is_paranoid, bool has_room)
{
    const struct subject *host = &examination->host, *server = &examination->server;
    enum sampler_choice sampler = choice_of(host, "RINGSIDE_SAMPLER", sampler_choice_words);
    bool own_events = examination->has_agent && check_seccomp(examination, sampler) && has_room &&
                      (!is_paranoid || is_privileged(host)) && sampler != SAMPLER_CHOICE_SIGNAL;
    bool signals = examination->has_agent && check_signals(examination, sampler);
    bool from_outside =
        server->is_open && has_room && (is_privileged(server) || (!is_paranoid && may_look_into(server, host)));
    if (own_events || signals) {
        add_finding(examination, "profile", SEVERITY_OK, "its settings let its agent sample it with %s",
                    own_events && signals ? "perf events or signals"
                    : own_events          ? "perf events"
                                          : "signals");
    } else if (from_outside) {
        add_finding(examination, "profile", SEVERITY_OK, "its settings let the server sample it with perf events%s",
                    examination->has_agent ? "" : ", once it is listed");
    } else {
        /* A server that does not show from here may yet have the privilege. */
        add_finding(examination, "profile", server->is_open ? SEVERITY_PROBLEM : SEVERITY_NOTE,
                    "no agent in it can sample its running threads, and %s",
                    server->is_open ? "the server may not open perf events on it"
                                    : "this command cannot see whether a server may do so from outside");
        add_remedy(examination, "lift one of the obstacles that are noted here, start it with `ringside run`, or run "
                                "the server as its user or as root");
    }
}

void check_profiling(struct examination *examination)
{
    long paranoia = kernel_setting("perf_event_paranoid", MOST_PARANOIA);
    if (paranoia > MOST_PARANOIA) {
        add_finding(examination, "perf_event_paranoid", SEVERITY_NOTE,
                    "kernel.perf_event_paranoid is %ld, which keeps perf events from those with no privilege",
                    paranoia);
        add_remedy(examination, "sysctl kernel.perf_event_paranoid=%d", MOST_PARANOIA);
    }
    bool has_room = check_locked_memory(examination, paranoia);
    if (examination->host.is_open)
        check_host(examination, paranoia > MOST_PARANOIA, has_room);
}
