#include "server/base/memory_default.h"

#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "server/base/allocate.h"
#include "server/base/parse.h"

/* UINT64_MAX if there is no such file, or it says "max". */
static uint64_t number_in(const char *folder, const char *name)
{
    AUTO_FREE char *path = format_string("%s/%s", folder, name);
    char text[32] = "";
    FILE *file = fopen(path, "re");
    if (!file)
        return UINT64_MAX;
    bool was_read = fgets(text, sizeof text, file) != NULL;
    fclose(file);
    text[strcspn(text, "\n")] = '\0';
    uint64_t number;
    return was_read && parse_unsigned(text, &number) ? number : UINT64_MAX;
}

/* A group's ancestors bind it too. A container may be told its whole path, and yet have only itself mounted. */
static uint64_t least_on_path(const char *root, const char *mount, const char *group, const char *name)
{
    AUTO_FREE char *folder = format_string("%s%s%s/", root, mount, group);
    uint64_t least = UINT64_MAX;
    for (char *end; (end = strrchr(folder + strlen(root) + strlen(mount), '/'));) {
        *end = '\0';
        uint64_t limit = number_in(folder, name);
        least = MIN(least, limit);
    }
    return least;
}

static uint64_t cgroup_limit(const char *root)
{
    static const struct {
        const char *marker, *mount, *name;
    } places[] = {
        {"0::", "/sys/fs/cgroup", "memory.max"},
        {"0::", "/sys/fs/cgroup", "memory.high"},
        {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes"},
    };
    AUTO_FREE char *path = format_string("%s/proc/self/cgroup", root);
    FILE *groups = fopen(path, "re");
    uint64_t least = UINT64_MAX;
    if (!groups)
        return least;
    for (char line[4 * KIB]; fgets(line, sizeof line, groups);) {
        line[strcspn(line, "\n")] = '\0';
        for (size_t i = 0; i < COUNT_OF(places); i++) {
            const char *at = strstr(line, places[i].marker);
            uint64_t limit =
                at ? least_on_path(root, places[i].mount, at + strlen(places[i].marker), places[i].name) : UINT64_MAX;
            least = MIN(least, limit);
        }
    }
    fclose(groups);
    return least;
}

uint64_t memory_default_budget(const char *root)
{
    struct rlimit data = {RLIM_INFINITY, RLIM_INFINITY}, space = data;
    getrlimit(RLIMIT_DATA, &data);
    getrlimit(RLIMIT_AS, &space);
    uint64_t machine = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE), group = cgroup_limit(root);
    uint64_t budget = MIN(MIN(group, data.rlim_cur) / 2, MIN(machine, space.rlim_cur) / 4);
    return MAX(budget / MIB * MIB, MEMORY_LEAST_BUDGET);
}
