#include "server/native/symbolizer_process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/packet.h"
#include "server/base/error.h"
#include "server/base/limits.h"
#include "server/base/log.h"
#include "server/base/paths.h"

/* After the first the file's DWARF is left alone, and after the second all of it. */
#define MAX_CRASHES 2

static pid_t child;
static int questions = -1, replies = -1;

static bool spawn(char *program, int input, int output)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (posix_spawn(&child, program, &actions, NULL, (char *[]){program, NULL}, environ) != 0)
        child = 0;
    posix_spawn_file_actions_destroy(&actions);
    return child > 0;
}

static bool start(void)
{
    AUTO_FREE char *program = paths_find_companion("symbolizer");
    int input[2] = {-1, -1}, output[2] = {-1, -1};
    bool started = program && socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, input) == 0 &&
                   pipe2(output, O_CLOEXEC) == 0 && spawn(program, input[0], output[1]);
    descriptors_close(&(struct descriptors){{input[0], output[1]}, 2});
    questions = input[1];
    replies = output[0];
    if (!started)
        symbolizer_stop();
    return started;
}

void symbolizer_stop(void)
{
    if (child > 0) {
        kill(child, SIGKILL);
        while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    descriptors_close(&(struct descriptors){{questions, replies}, 2});
    child = 0;
    questions = replies = -1;
}

static bool read_exactly(void *bytes, size_t size, int64_t deadline)
{
    for (size_t done = 0; done < size;) {
        int64_t left = deadline - time_now(CLOCK_MONOTONIC);
        int ready = poll(&(struct pollfd){.fd = replies, .events = POLLIN}, 1, (int)(MAX(left, 0) / MILLISECOND));
        if (ready < 0 && errno == EINTR)
            continue;
        ssize_t count = ready > 0 ? read(replies, (char *)bytes + done, size - done) : -1;
        if (count <= 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

static bool exchange_once(const struct native_module *module, const struct wire_question *question,
                          struct buffer *reply)
{
    struct descriptors descriptors = {{module->file->fd, module->root ? module->root->fd : -1}, module->root ? 2 : 1};
    size_t size = offsetof(struct wire_question, offsets) + question->count * sizeof question->offsets[0];
    int64_t deadline = time_now(CLOCK_MONOTONIC) + LIMIT_SYMBOLIZER_WAIT;
    uint64_t length;
    if (packet_send(questions, question, size, &descriptors) != 0 || !read_exactly(&length, sizeof length, deadline) ||
        length > LIMIT_NATIVE_REPLY_BYTES || !read_exactly(buffer_reserve(reply, length + 1), length, deadline))
        return false;
    reply->length = length;
    return true;
}

const char *symbolizer_ask(const struct native_module *module, struct wire_question *question, struct buffer *reply)
{
    struct native_file *file = module->file;
    question->file_serial = file->serial;
    question->root_serial = module->root ? module->root->serial : 0;
    question->stamp = file->stamp;
    snprintf(question->path, sizeof question->path, "%s", module->path);
    while (file->crashes < MAX_CRASHES) {
        /* One that has read other files may have failed for their sake, or been killed meanwhile. */
        bool is_fresh = child == 0;
        if (is_fresh && !start())
            return "the server cannot start lib/ringside/symbolizer";
        question->skip_dwarf = file->crashes > 0;
        if (exchange_once(module, question, reply))
            return NULL;
        symbolizer_stop();
        file->crashes += is_fresh;
        if (is_fresh)
            log_error("the symbolizer failed on %s", module->path);
    }
    return "the file is corrupt, or takes too much time or memory to read";
}
