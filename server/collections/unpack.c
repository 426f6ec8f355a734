#include "server/collections/unpack.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/base/files.h"
#include "server/collections/digest_set.h"

struct unpacking {
    const char *folder;
    int root;
    struct digest_set paths;    /* those written... */
    struct digest_set versions; /* ...and each with its contents */
    struct error *error;
};

/* `top`, and below it `name` with its dots worked out; those that would climb above `top` do nothing. */
static void confine(struct buffer *path, const char *top, const char *name)
{
    buffer_append_text(path, top);
    AUTO_FREE char *copy = copy_string(name);
    for (char *rest = copy, *step; (step = strsep(&rest, "/"));) {
        if (strcmp(step, "..") == 0) {
            const char *slash = strrchr(buffer_text(path), '/');
            buffer_end_at(path, slash ? slash : path->bytes + path->length);
        } else if (step[0] && strcmp(step, ".") != 0) {
            buffer_printf(path, "/%s", step);
        }
    }
    if (path->length == strlen(top))
        buffer_append_text(path, "/unnamed");
}

static int create_beneath(int root, const char *path)
{
    AUTO_FREE char *copy = copy_string(path);
    int fd = dup(root);
    for (char *rest = copy, *step; fd >= 0 && (step = strsep(&rest, "/"));) {
        if (rest)
            mkdirat(fd, step, 0777);
        int flags = rest ? O_PATH | O_DIRECTORY : O_WRONLY | O_CREAT | O_EXCL;
        int next = openat(fd, step, flags | O_NOFOLLOW | O_CLOEXEC, 0666), cause = errno;
        close(fd);
        errno = cause;
        fd = next;
    }
    return fd;
}

static bool write_file(struct unpacking *unpacking, const char *path, struct slice contents)
{
    int fd = create_beneath(unpacking->root, path);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "w");
    bool written = file && (contents.size == 0 || fwrite(contents.bytes, contents.size, 1, file) == 1);
    return ((file && fclose(file) == 0) && written) ||
           fail(unpacking->error, ERROR_SYSTEM, "cannot write %s/%s: %s", unpacking->folder, path, strerror(errno));
}

static bool is_new(struct digest_set *set, const struct buffer *key)
{
    struct digest digest = digest_of(slice_of(key));
    return digest_set_add(set, &digest);
}

/* A file that was read twice is written once. Where two differ and share a path, the later gets ".~2" and so on. */
static bool write_named(struct unpacking *unpacking, const char *top, const char *name, struct slice contents)
{
    AUTO_BUFFER path = {0};
    confine(&path, top, name);
    size_t length = path.length;
    struct digest digest = digest_of(contents);
    buffer_append(&path, &digest, sizeof digest);
    if (!is_new(&unpacking->versions, &path))
        return true;
    path.length = length;
    for (unsigned version = 2; !is_new(&unpacking->paths, &path); version++) {
        path.length = length;
        buffer_printf(&path, ".~%u", version);
    }
    return write_file(unpacking, buffer_text(&path), contents);
}

static bool write_all(struct unpacking *unpacking, struct collection_reader *reader, const struct context *context)
{
    const struct result *result = &context->result;
    bool written = write_file(unpacking, "input", context->input) &&
                   (!result->has_code || write_file(unpacking, "code", result->code));
    for (size_t i = 0; written && i < result->outputs.count; i++) {
        const struct ringside_compilation_output *output = &result->outputs.items[i];
        written = write_named(unpacking, "outputs", output->name, (struct slice){output->bytes, output->byte_count});
    }
    for (size_t i = 0; written && i < context->files.count; i++) {
        const struct side_file *file = &context->files.items[i];
        struct slice contents;
        if (file->digest)
            written = collection_read_file(reader, file->digest, &contents)
                          ? write_named(unpacking, "files", file->path, contents)
                          : fail(unpacking->error, ERROR_INVALID, "the side file %s is damaged or gone", file->path);
    }
    return written;
}

bool context_unpack(struct collection_reader *reader, const struct context *context, const char *folder,
                    struct error *error)
{
    AUTO_FREE char *inside = format_string("%s/input", folder);
    if (!files_make_parents(inside, 0777, error))
        return false;
    struct unpacking unpacking = {folder, open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC), .error = error};
    if (unpacking.root < 0)
        return fail(error, ERROR_SYSTEM, "cannot open the folder %s: %s", folder, strerror(errno));
    bool written = write_all(&unpacking, reader, context);
    close(unpacking.root);
    digest_set_free(&unpacking.paths);
    digest_set_free(&unpacking.versions);
    return written;
}
