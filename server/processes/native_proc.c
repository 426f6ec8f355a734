#include "server/processes/native_proc.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "server/base/clock.h"

/* With no word from the loader, only these are known to stay. */
static bool is_permanent(const struct mapping *mapping, const struct stat *program)
{
    const char *name = strrchr(mapping->path, '/');
    return !name || mapping->inode == program->st_ino || strcmp(name, "/libc.so.6") == 0 ||
           strncmp(name, "/ld-linux", strlen("/ld-linux")) == 0 || strncmp(name, "/ld-musl", strlen("/ld-musl")) == 0;
}

bool native_read_proc(struct process *process)
{
    struct native_map *map = &process->native;
    struct module_report report = {.began = clock_wall_now()};
    int maps = map->proc_folder > 0 ? openat(map->proc_folder, "maps", O_RDONLY | O_CLOEXEC) : -1;
    if (maps < 0)
        return false;
    struct stat program = {0};
    fstatat(map->proc_folder, "exe", &program, 0);
    native_map_begin_report(map, openat(map->proc_folder, "root", O_PATH | O_CLOEXEC));

    struct mapping_reader reader = {0};
    struct mapping mapping;
    int result;
    while ((result = mapping_read(&reader, maps, &mapping)) > 0 && !map->overflowed) {
        mapping.flags |= is_permanent(&mapping, &program) ? MAPPING_PERMANENT : 0;
        native_map_add(map, &mapping, mapping_find_file(map->proc_folder, &mapping));
    }
    /* The list of a process that exits or calls exec meanwhile just stops short. */
    char byte;
    bool whole = result == 0 && pread(maps, &byte, 1, 0) == 1;
    close(maps);
    report.ended = clock_wall_now();
    return native_map_end_report(map, whole ? MODULES_LISTED : MODULES_FAILED, &report);
}

static bool answer_at_once(struct process *process)
{
    if (native_read_proc(process))
        process->native.succeeded = process->native.asked;
    process->native.answered = process->native.asked;
    return true;
}

bool native_follow_pid(struct process *process, pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d", pid);
    /* The folder stays that of this process, even if another gets its pid. */
    process->native.proc_folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    process->native.ask = answer_at_once;
    return native_read_proc(process);
}
