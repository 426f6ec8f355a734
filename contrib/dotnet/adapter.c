/*
 * Preloaded by `ringside run dotnet`. The server reads the runtime itself, through its diagnostics socket; this makes
 * the runtime wait at its start while the agent connects, so that no event is missed. It is also what lets the runtime
 * go on, so no server, whether absent, stopped or killed, can leave it waiting.
 */
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <ringside.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* Each is set only if the user has not, and unset before the program runs. The zeros tell ours from a user's. */
static const struct setting {
    const char *name;
    const char *value;
} hold = {"DOTNET_DefaultDiagnosticPortSuspend", "0001"}, perf_map = {"DOTNET_PerfMapEnabled", "0003"},
  patience = {"RINGSIDE_CONNECT_TIMEOUT", "0500ms"};

#define HEADER_BYTES 20
#define SIZE_OFFSET 14

/* A header with no payload: the magic, the size, and the command ResumeRuntime. */
static const char resume_command[HEADER_BYTES] = "DOTNET_IPC_V1\0\x14\0\x04\x01";

#define FIRST_PAUSE_MICROSECONDS 500
#define LAST_PAUSE_MICROSECONDS 1000000

/* After so long with no socket, the runtime probably has diagnostics turned off. The agent then starts alone. */
#define PAUSE_OF_DESPAIR_MICROSECONDS 200000

static struct sockaddr_un port = {.sun_family = AF_UNIX};
static char perf_map_path[PATH_MAX];
static bool holds_runtime;

static const char *variable(const char *name, const char *otherwise)
{
    const char *value = secure_getenv(name);
    return value && value[0] ? value : otherwise;
}

static bool is_ours(const struct setting *setting)
{
    return strcmp(variable(setting->name, ""), setting->value) == 0;
}

static bool apply(const struct setting *setting)
{
    setenv(setting->name, setting->value, 0);
    return is_ours(setting);
}

static void withdraw(const struct setting *setting)
{
    if (is_ours(setting))
        unsetenv(setting->name);
}

/* Either `dotnet` itself, or an application's own launcher, which has its settings beside it. */
static bool is_dotnet_host(void)
{
    static const char suffix[] = ".runtimeconfig.json";
    char path[PATH_MAX + sizeof suffix] = "";
    ssize_t length = readlink("/proc/self/exe", path, PATH_MAX);
    const char *name = strrchr(path, '/');
    if (length <= 0 || !name)
        return false;
    if (strcmp(name, "/dotnet") == 0)
        return true;
    memcpy(path + length, suffix, sizeof suffix);
    return access(path, F_OK) == 0;
}

/* The socket's name has the process's start time, which is the 22nd field of its `stat`. */
static bool find_port(void)
{
    char stat[1024] = "";
    int fd = open("/proc/self/stat", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    const char *field = read(fd, stat, sizeof stat - 1) > 0 ? strrchr(stat, ')') : NULL;
    close(fd);
    for (int number = 2; field && number < 22; number++)
        field = strchr(field + 1, ' ');
    return field &&
           (size_t)snprintf(port.sun_path, sizeof port.sun_path, "%s/dotnet-diagnostic-%d-%llu-socket",
                            variable("TMPDIR", "/tmp"), getpid(), strtoull(field, NULL, 10)) < sizeof port.sun_path;
}

/* With no command, only tells whether the runtime is listening. */
static bool call_runtime(const char *command, size_t size)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool done = fd >= 0 && connect(fd, (const void *)&port, sizeof port) == 0 &&
                (!command || send(fd, command, size, MSG_NOSIGNAL) == (ssize_t)size);
    if (fd >= 0)
        close(fd);
    return done;
}

/* The runtime took a copy of the environment, which is what the program and its children get. */
static void withdraw_from_runtime(const struct setting *setting)
{
    if (!is_ours(setting))
        return;
    /* SetEnvironmentVariable, with the name in UTF-16 after its length, and a value of length 0. */
    char command[128] = "DOTNET_IPC_V1\0\0\0\x04\x03";
    size_t units = strlen(setting->name) + 1, size = HEADER_BYTES + 4 + 2 * units + 4;
    command[SIZE_OFFSET] = (char)size;
    command[HEADER_BYTES] = (char)units;
    for (size_t i = 0; i < units; i++)
        command[HEADER_BYTES + 4 + 2 * i] = setting->name[i];
    call_runtime(command, size);
    withdraw(setting);
}

static void start_agent(const char *runtime)
{
    ringside_start(&(struct ringside_options){.size = sizeof(struct ringside_options), .runtime = runtime});
}

/* The runtime keeps it open, and the server finds it among the process's descriptors. */
static void remove_perf_map(void)
{
    if (perf_map_path[0])
        unlink(perf_map_path);
    perf_map_path[0] = '\0';
}

/* It never gives up: however late the runtime starts, it will be waiting. */
static void *see_runtime_off(void *unused)
{
    for (unsigned pause = FIRST_PAUSE_MICROSECONDS; !call_runtime(NULL, 0); usleep(pause)) {
        pause += pause < LAST_PAUSE_MICROSECONDS ? pause / 16 : 0;
        if (pause > PAUSE_OF_DESPAIR_MICROSECONDS) {
            remove_perf_map();
            start_agent("dotnet");
        }
    }
    remove_perf_map();
    start_agent("dotnet");
    withdraw_from_runtime(&hold);
    withdraw_from_runtime(&perf_map);
    withdraw_from_runtime(&patience);
    while (holds_runtime && !call_runtime(resume_command, sizeof resume_command) && access(port.sun_path, F_OK) == 0)
        usleep(LAST_PAUSE_MICROSECONDS / 100);
    return unused;
}

static bool start_thread(void)
{
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(&thread, NULL, see_runtime_off, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started)
        pthread_detach(thread);
    return started;
}

static bool diagnostics_are_off(void)
{
    return strcmp(variable("DOTNET_EnableDiagnostics", variable("COMPlus_EnableDiagnostics", "")), "0") == 0 ||
           strcmp(variable("DOTNET_EnableDiagnostics_IPC", ""), "0") == 0;
}

__attribute__((constructor)) static void prepare(void)
{
    bool is_host = is_dotnet_host();
    if (is_host && !diagnostics_are_off() && find_port()) {
        holds_runtime = apply(&hold);
        apply(&patience);
        if (!getenv("COMPlus_PerfMapEnabled") && apply(&perf_map))
            snprintf(perf_map_path, sizeof perf_map_path, "%s/perf-%d.map",
                     variable("DOTNET_PerfMapJitDumpPath", "/tmp"), getpid());
        if (start_thread())
            return;
    }
    withdraw(&hold);
    withdraw(&perf_map);
    withdraw(&patience);
    start_agent(is_host ? "dotnet" : NULL);
}

/* For a program that is over before the thread has seen a socket. */
__attribute__((destructor)) static void clean_up(void)
{
    remove_perf_map();
}
