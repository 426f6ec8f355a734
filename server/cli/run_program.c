#include "server/cli/run_program.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/base/error.h"

static int check_executable(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return -errno;
    if (S_ISDIR(status.st_mode))
        return -EISDIR;
    return S_ISREG(status.st_mode) && access(path, X_OK) == 0 ? 0 : -EACCES;
}

static int search_path(char path[PATH_MAX], const char *command)
{
    if (strchr(command, '/'))
        return snprintf(path, PATH_MAX, "%s", command) < PATH_MAX ? check_executable(path) : -ENAMETOOLONG;

    int result = -ENOENT;
    const char *folders = getenv("PATH");
    for (folders = folders ? folders : "/usr/local/bin:/usr/bin:/bin";; folders++) {
        int length = (int)strcspn(folders, ":");
        if (snprintf(path, PATH_MAX, "%.*s%s/%s", length, folders, length ? "" : ".", command) < PATH_MAX) {
            int error = check_executable(path);
            if (error == 0)
                return 0;
            if (error == -EACCES && access(path, F_OK) == 0)
                result = error;
        }
        folders += length;
        if (!*folders)
            return result;
    }
}

static void copy_name(char name[NAME_MAX + 1], const char *path)
{
    const char *slash = strrchr(path, '/');
    snprintf(name, NAME_MAX + 1, "%.*s", NAME_MAX, slash ? slash + 1 : path);
}

/* "#!/usr/bin/node", or "#!/usr/bin/env -S A=1 node --flag". */
static void read_interpreter(struct run_program *program, int file)
{
    char line[sizeof program->interpreter_options] = {0};
    if (pread(file, line, sizeof line - 1, 0) < 2 || strncmp(line, "#!", 2) != 0)
        return;
    line[strcspn(line, "\n")] = '\0';
    char *rest;
    for (char *word = strtok_r(line + 2, " \t", &rest); word; word = strtok_r(NULL, " \t", &rest)) {
        if (word[0] == '-' || strchr(word, '='))
            continue;
        copy_name(program->interpreter, word);
        if (strcmp(program->interpreter, "env") != 0) {
            snprintf(program->interpreter_options, sizeof program->interpreter_options, "%s", rest ? rest : "");
            return;
        }
    }
}

static bool is_static(int file)
{
    Elf64_Ehdr header;
    if (pread(file, &header, sizeof header, 0) != sizeof header || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_ident[EI_CLASS] != ELFCLASS64)
        return false;
    for (size_t i = 0; i < header.e_phnum; i++) {
        Elf64_Phdr segment;
        off_t offset = (off_t)(header.e_phoff + i * header.e_phentsize);
        if (pread(file, &segment, sizeof segment, offset) != sizeof segment || segment.p_type == PT_INTERP)
            return false;
    }
    return true;
}

static bool changes_identity(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && (((status.st_mode & S_ISUID) && status.st_uid != getuid()) ||
                                        ((status.st_mode & S_ISGID) && status.st_gid != getgid()));
}

int run_program_find(struct run_program *program, const char *command)
{
    *program = (struct run_program){0};
    int error = search_path(program->path, command);
    if (error)
        return error;
    char target[PATH_MAX];
    copy_name(program->name, command);
    copy_name(program->target, realpath(program->path, target) ? target : command);

    if (changes_identity(program->path))
        program->refuses_preload = "runs as another user or group";
    int file = open(program->path, O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        read_interpreter(program, file);
        if (is_static(file))
            program->refuses_preload = "is statically linked";
        close(file);
    }
    return 0;
}

int run_program_explain(const char *command, int error)
{
    log_line("cannot run %s: %s", command,
             error == ENOENT && !strchr(command, '/') ? "not found in PATH" : strerror(error));
    return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}
