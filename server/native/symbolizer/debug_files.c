#include "server/native/symbolizer/debug_files.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <zlib.h>

#include "proto/mappings.h"
#include "server/base/allocate.h"

#define DEBUG_FOLDER "/usr/lib/debug"
#define MAX_BUILD_ID_BYTES 64

char *build_id_text(const uint8_t *build_id, size_t size)
{
    size = MIN(size, MAX_BUILD_ID_BYTES);
    char *text = allocate_zeroed(2 * size + 1);
    for (size_t i = 0; i < size; i++)
        snprintf(text + 2 * i, 3, "%02x", build_id[i]);
    return text;
}

/* Only a regular file is ever opened for reading. Its links are followed as the process would. */
static int open_under(int root, const char *path)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = root >= 0 ? RESOLVE_IN_ROOT : 0};
    int found = root >= 0 ? (int)syscall(SYS_openat2, root, path, &how, sizeof how) : open(path, (int)how.flags);
    if (found < 0 && root >= 0) /* before Linux 5.6; what it finds must match all the same */
        found = openat(root, path + strspn(path, "/"), (int)how.flags);
    if (found < 0)
        return -1;
    struct stat status;
    int fd = fstat(found, &status) == 0 && S_ISREG(status.st_mode) ? reopen_for_reading(found) : -1;
    close(found);
    return fd;
}

static bool has_checksum(int fd, uint32_t expected)
{
    uint8_t block[64 * KIB];
    uLong checksum = 0;
    ssize_t size;
    for (off_t at = 0; (size = pread(fd, block, sizeof block, at)) > 0; at += size)
        checksum = crc32(checksum, block, (uInt)size);
    return checksum == expected;
}

/* A link may bear the name of the stripped file itself, which has the right build id and nothing else. */
static bool has_debug_data(Elf *elf)
{
    size_t names;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf_getshdrstrndx(elf, &names) == 0 && (section = elf_nextscn(elf, section));) {
        const char *name = gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (name && (header.sh_type == SHT_SYMTAB || strstr(name, "debug_info") || strstr(name, "debug_str")))
            return true;
    }
    return false;
}

static bool matches(int fd, const struct debug_search *search)
{
    if (search->build_id_size == 0)
        return has_checksum(fd, search->checksum);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    const void *build_id;
    bool same = elf && dwelf_elf_gnu_build_id(elf, &build_id) == (ssize_t)search->build_id_size &&
                memcmp(build_id, search->build_id, search->build_id_size) == 0 && has_debug_data(elf);
    elf_end(elf);
    return same;
}

int debug_file_find(const struct debug_search *search, char **found_path)
{
    char *paths[4];
    size_t count = 0;
    if (search->build_id_size > 1) {
        AUTO_FREE char *id = build_id_text(search->build_id, search->build_id_size);
        paths[count++] = format_string(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", id, id + 2);
    }
    const char *slash = strrchr(search->path, '/');
    if (search->link && search->link[0] == '/') {
        paths[count++] = copy_string(search->link);
    } else if (search->link && slash) {
        int length = (int)(slash - search->path);
        paths[count++] = format_string("%.*s/%s", length, search->path, search->link);
        paths[count++] = format_string("%.*s/.debug/%s", length, search->path, search->link);
        paths[count++] = format_string(DEBUG_FOLDER "%.*s/%s", length, search->path, search->link);
    }

    int found = -1;
    for (size_t i = search->root >= 0 ? 0 : count; i < 2 * count && found < 0; i++) {
        int fd = open_under(i < count ? search->root : -1, paths[i % count]);
        if (fd >= 0 && matches(fd, search)) {
            found = fd;
            *found_path = copy_string(paths[i % count]);
        } else if (fd >= 0) {
            close(fd);
        }
    }
    while (count > 0)
        free(paths[--count]);
    return found;
}
