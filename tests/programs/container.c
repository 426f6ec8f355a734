/*
 * Runs a command as an engine would in a locked-down container: PID 1 in namespaces of its own, with no capability, a
 * read-only root, and perf events denied. It takes root to run.
 *
 *     container [--in-pod] ROOT LAYER UID [rw|ro FOLDER PLACE]... -- COMMAND...
 *
 * ROOT is an empty folder. /usr is LAYER laid over the machine's. Uid 0 stays in the machine's user namespace, and may
 * chown. With --in-pod it makes no PID or user namespace, as for a pod with shareProcessNamespace.
 */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/programs/seccomp.h"

#define CAPABILITY_TO_CHOWN 0

#define MUST(call) must((call) >= 0, #call)

static bool in_pod;

static void must(bool succeeded, const char *what)
{
    if (succeeded)
        return;
    fprintf(stderr, "container: %s: %s\n", what, strerror(errno));
    _exit(125);
}

/* Makes the folder in the new root, and returns its path from there. */
static const char *make_place(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path + 1, 0755);
    }
    mkdir(path + 1, 0755);
    return path + 1;
}

static void seal(const char *place)
{
    MUST(mount(NULL, place, NULL, MS_REMOUNT | MS_BIND | MS_RDONLY, NULL));
}

static void add_system(const char *layer)
{
    static const char *const folders[] = {"usr", "proc", "sys", "dev", "etc", "tmp"};
    static const char *const links[] = {"usr/bin", "usr/lib", "usr/lib64"};
    static const char *const devices[] = {"/dev/null", "/dev/urandom"};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        MUST(mkdir(folders[i], 0755));
    for (size_t i = 0; i < COUNT_OF(links); i++)
        MUST(symlink(links[i], strchr(links[i], '/') + 1));
    for (size_t i = 0; i < COUNT_OF(devices); i++) {
        MUST(mknod(devices[i] + 1, S_IFREG, 0));
        MUST(mount(devices[i], devices[i] + 1, NULL, MS_BIND, NULL));
    }
    char layers[PATH_MAX];
    snprintf(layers, sizeof layers, "lowerdir=%s:/usr", layer);
    MUST(mount("overlay", "usr", "overlay", MS_RDONLY, layers));
    MUST(mount("proc", "proc", "proc", 0, NULL));
    MUST(mount("sysfs", "sys", "sysfs", MS_RDONLY, NULL));
}

/* Returns the command. */
static char **enter_root(const char *root, const char *layer, char **mounts)
{
    umask(022);
    MUST(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
    MUST(mount("root", root, "tmpfs", 0, "mode=755"));
    MUST(chdir(root));
    add_system(layer);
    for (; strcmp(mounts[0], "--") != 0; mounts += 3) {
        const char *place = make_place(mounts[2]);
        MUST(mount(mounts[1], place, NULL, MS_BIND, NULL));
        if (strcmp(mounts[0], "ro") == 0)
            seal(place);
    }
    MUST(syscall(SYS_pivot_root, ".", "."));
    MUST(umount2(".", MNT_DETACH));
    MUST(chdir("/"));
    seal("/");
    return mounts + 1;
}

static void raise_loopback(void)
{
    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    MUST(ioctl(fd, SIOCSIFFLAGS, &request));
    close(fd);
}

static void write_own(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY);
    must(fd >= 0 && write(fd, text, strlen(text)) > 0, path);
    close(fd);
}

static void bound_capabilities(int kept)
{
    for (int capability = kept; prctl(PR_CAPBSET_READ, capability) >= 0; capability++)
        MUST(prctl(PR_CAPBSET_DROP, capability));
}

static void become(uid_t uid)
{
    MUST(setgroups(0, NULL));
    MUST(setgid(uid));
    MUST(setuid(uid));
    MUST(prctl(PR_SET_DUMPABLE, 1));
    if (in_pod)
        return;
    MUST(unshare(CLONE_NEWUSER));
    char map[64];
    snprintf(map, sizeof map, "%u %u 1", uid, uid);
    write_own("/proc/self/setgroups", "deny");
    write_own("/proc/self/uid_map", map);
    write_own("/proc/self/gid_map", map);
    bound_capabilities(0); /* a new namespace gives them all back */
}

static void run(char **arguments)
{
    uid_t uid = (uid_t)strtoul(arguments[2], NULL, 10);
    char **command = enter_root(arguments[0], arguments[1], arguments + 3);
    raise_loopback();
    bound_capabilities(uid == 0 ? CAPABILITY_TO_CHOWN + 1 : 0);
    if (uid != 0)
        become(uid);
    must(seccomp_forbid(SYS_perf_event_open, SECCOMP_DENY), "seccomp");
    MUST(prctl(PR_SET_PDEATHSIG, SIGKILL));
    MUST(execvp(command[0], command));
}

int main(int argc, char **argv)
{
    errno = EINVAL;
    must(argc >= 6, "arguments");
    in_pod = strcmp(argv[1], "--in-pod") == 0;
    MUST(unshare(CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS | (in_pod ? 0 : CLONE_NEWPID)));
    pid_t first = fork();
    if (first == 0)
        run(argv + 1 + in_pod);
    int status = 0;
    must(first > 0 && waitpid(first, &status, 0) == first, "the command");
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}
