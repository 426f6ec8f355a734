/* Whether the server lists a host, and if not, how far the host's agent got. */
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "proto/sampling/thread_watch.h"
#include "server/agents/too_new.h"
#include "server/doctor/examination.h"

#define AGENT_MEMORY "/memfd:ringside (deleted)"

/* Text that a program has if the agent is linked into it statically, stripped or not. */
#define AGENT_MARK "RINGSIDE_CONNECT_TIMEOUT"

static bool has_agent_thread(const struct target *target)
{
    AUTO_FREE char *folder = format_string("%s/task", descriptor_path(target->folder).text);
    AUTO_BUFFER name = {0};
    DIR *listing = opendir(folder);
    bool found = false;
    for (const struct dirent *entry; listing && !found && (entry = readdir(listing));) {
        long tid = strtol(entry->d_name, NULL, 10);
        AUTO_FREE char *file = format_string("task/%ld/comm", tid);
        found = tid != target->pid && strcmp(target_read(target, file, &name), AGENT_THREAD_NAME "\n") == 0;
    }
    if (listing)
        closedir(listing);
    return found;
}

/* The next line of its `maps` that has this text; gives that mapping's inode, or 0 at the end. */
static uint64_t next_mapping_with(FILE *maps, const char *text)
{
    for (char line[8192]; maps && fgets(line, sizeof line, maps);) {
        const char *field = strstr(line, text) ? line : NULL;
        for (int skipped = 0; field && skipped < 4; skipped++)
            field = strchr(field + 1, ' ');
        if (field)
            return strtoull(field, NULL, 10);
    }
    return 0;
}

static FILE *open_maps(const struct target *target)
{
    AUTO_FREE char *path = format_string("%s/maps", descriptor_path(target->folder).text);
    return fopen(path, "re");
}

/* With an `inode` of 0, any mapping with that text will do. */
static bool has_mapping(const struct target *target, const char *text, uint64_t inode)
{
    FILE *maps = open_maps(target);
    bool found = false;
    for (uint64_t next; !found && (next = next_mapping_with(maps, text));)
        found = !inode || next == inode;
    if (maps)
        fclose(maps);
    return found;
}

static bool program_has_agent(const struct target *target)
{
    struct stat file;
    int fd = openat(target->folder, "exe", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    size_t size = fstat(fd, &file) == 0 ? (size_t)file.st_size : 0;
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    if (bytes == MAP_FAILED)
        return false;
    bool found = memmem(bytes, size, AGENT_MARK, strlen(AGENT_MARK)) != NULL;
    munmap(bytes, size);
    return found;
}

static const char *text_of(const cJSON *process, const char *key)
{
    const char *text = cJSON_GetStringValue(json_member(process, key));
    return text ? text : "";
}

/* Hosts in other PID namespaces may have the same pid, so the server must also have this one's memory, if that shows.
 */
static bool server_has_memory(const struct examination *examination)
{
    FILE *maps = open_maps(&examination->host.target);
    bool found = false;
    for (uint64_t inode; !found && (inode = next_mapping_with(maps, AGENT_MEMORY));)
        found = !examination->server.is_open || has_mapping(&examination->server.target, AGENT_MEMORY, inode);
    if (maps)
        fclose(maps);
    return found;
}

/* Returns how many entries could be the host's, live or else cut off, and gives the last. */
static size_t find_entries(const struct examination *examination, bool live, const cJSON **entry)
{
    const struct target *host = &examination->host.target;
    bool agent_fits = examination->has_agent && (!live || server_has_memory(examination));
    size_t count = 0;
    const cJSON *process;
    cJSON_ArrayForEach (process, examination->processes) {
        double pid = cJSON_GetNumberValue(json_member(process, "pid"));
        bool is_live = strcmp(text_of(process, "state"), "exited") != 0;
        bool is_attached = !json_member(process, "agent_version");
        bool fits =
            pid == host->inner_pid && (is_attached ? strcmp(text_of(process, "name"), host->name) == 0 : agent_fits);
        if (fits && is_live == live && (live || text_of(process, "error")[0])) {
            *entry = process;
            count++;
        }
    }
    return count;
}

static void explain_absent_agent(struct examination *examination)
{
    const struct target *host = &examination->host.target;
    if (has_mapping(host, "/libringside.so", 0) || program_has_agent(host)) {
        add_finding(examination, "agent_started", SEVERITY_PROBLEM,
                    "it has the agent, which is not running: ringside_start was not called, failed, or was undone by "
                    "ringside_stop or by a fork with RINGSIDE_FORK=off");
        add_remedy(examination, "call ringside_start(NULL) and check what it returns, or start it with `ringside run`");
    } else {
        add_finding(examination, "agent_linked", SEVERITY_PROBLEM, "it has no agent");
        add_remedy(examination,
                   "start it with `ringside run`, link it with -lringside and call ringside_start, or adopt it as it "
                   "is with `ringside attach %d`",
                   host->pid);
    }
}

static void explain_absence(struct examination *examination)
{
    const cJSON *entry;
    if (!examination->has_agent) {
        explain_absent_agent(examination);
    } else if (find_entries(examination, false, &entry)) {
        add_finding(examination, "listed", SEVERITY_PROBLEM, "the server cut off a process with its pid: %s",
                    text_of(entry, "error"));
        add_remedy(examination, "%s",
                   strstr(text_of(entry, "error"), TOO_NEW_ADVICE)
                       ? "run a server that is at least as new as its agent; the agent then connects by itself"
                       : "restart it; if that happens again, look for stray writes to memory in it");
    } else if (strstr(examination->host.status.bytes, "\nState:\tT")) {
        add_finding(examination, "stopped", SEVERITY_PROBLEM, "it is stopped, so its agent cannot connect");
        add_remedy(examination, "let it go on: kill -CONT %d", examination->host.target.pid);
    } else if (check_socket(examination) && examination->processes) {
        add_finding(examination, "listed", SEVERITY_PROBLEM,
                    "its agent is running, but the server does not list it, for no cause that shows from here");
        add_remedy(examination, "an agent tries twice a second, so ask again; else see the server's log and its "
                                "--allow-user, and whether the program gives ringside_start a socket of its own");
    }
}

void check_presence(struct examination *examination)
{
    const cJSON *entry, *warning;
    examination->has_agent = has_agent_thread(&examination->host.target);
    size_t count = find_entries(examination, true, &entry);
    if (count == 0) {
        explain_absence(examination);
    } else if (count > 1) {
        add_finding(examination, "listed", examination->server.is_open ? SEVERITY_OK : SEVERITY_NOTE,
                    "the server lists %zu processes that know themselves by its pid, %u", count,
                    examination->host.target.inner_pid);
    } else {
        add_finding(examination, "listed", SEVERITY_OK, "the server lists it as %s (%s), %s", text_of(entry, "name"),
                    text_of(entry, "id"), text_of(entry, "state"));
        cJSON_ArrayForEach (warning, json_member(entry, "warnings")) {
            if (cJSON_IsString(warning))
                add_finding(examination, "warning", SEVERITY_NOTE, "%s", warning->valuestring);
        }
    }
}
