#include "server/sampling/agent_stream.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "proto/atomics.h"
#include "proto/packet.h"
#include "proto/unwind/stack.h"
#include "server/base/clock.h"
#include "server/base/limits.h"
#include "server/base/state_lock.h"

enum outcome {
    OUTCOME_READY,
    OUTCOME_FAILED,
    OUTCOME_NO_RINGS, /* the agent has opened perf events that the server cannot take */
};

static enum outcome refuse(struct agent_stream *stream, const char *reason)
{
    snprintf(stream->reason, sizeof stream->reason, "%.*s", (int)sizeof stream->reason - 1, reason);
    return OUTCOME_FAILED;
}

static int create_memory(struct agent_stream *stream)
{
    int fd = memfd_create("ringside-samples", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    bool made = fd >= 0 && ftruncate(fd, sizeof *stream->memory) == 0 &&
                fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0;
    void *pages = made ? mmap(NULL, sizeof *stream->memory, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) : MAP_FAILED;
    stream->memory = pages == MAP_FAILED ? NULL : pages;
    return fd;
}

/* Returns the server's end of the socket, or -1. */
static int send_request(struct agent_stream *stream, struct process *process, const struct sampling_request *request)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return -1;
    struct descriptors descriptors = {{[SAMPLING_MEMORY] = create_memory(stream), [SAMPLING_SOCKET] = pair[1]}, 2};
    state_lock();
    bool sent = stream->memory && process->feed && process->feed->tell_agent &&
                process->feed->tell_agent(process, request, sizeof *request, &descriptors);
    state_unlock();
    descriptors_close(&descriptors);
    if (!sent)
        close(pair[0]);
    return sent ? pair[0] : -1;
}

static enum outcome take_answer(struct agent_stream *stream, const struct sampling_notice *notice)
{
    refuse(stream, notice->reason);
    if (notice->type == NOTICE_REFUSED || notice->value > MECHANISM_SIGNAL)
        return OUTCOME_FAILED;
    stream->mechanism = notice->value;
    WITH_STATE_LOCK;
    stream->clock_offset = clock_offset_of(COUNTER_MONOTONIC, (uint64_t)notice->time, notice->wall_time);
    return OUTCOME_READY;
}

static enum outcome await_answer(struct agent_stream *stream, int socket, struct perf_rings *rings, int wake_fd)
{
    for (int64_t deadline = time_now(CLOCK_MONOTONIC) + LIMIT_SAMPLER_START_WAIT;;) {
        struct pollfd fds[] = {{socket, POLLIN, 0}, {wake_fd, POLLIN, 0}};
        int64_t left = deadline - time_now(CLOCK_MONOTONIC);
        if (left <= 0 || (poll(fds, COUNT_OF(fds), (int)(left / MILLISECOND) + 1) > 0 && fds[1].revents))
            return refuse(stream, "its agent does not answer");
        struct sampling_notice notice = {0};
        struct descriptors descriptors;
        ssize_t size = packet_receive(socket, &notice, sizeof notice, &descriptors, MSG_DONTWAIT);
        bool is_event = size > 0 && notice.type == NOTICE_EVENT;
        int error = is_event ? perf_rings_add(rings, descriptors.count ? descriptors.fds[0] : -1, notice.value) : 0;
        descriptors_close(&descriptors);
        if (error)
            return OUTCOME_NO_RINGS;
        if (size <= 0 && size != -EAGAIN && size != -EINTR)
            return refuse(stream, "its agent is too old to sample, or has gone");
        if (notice.type == NOTICE_READY || notice.type == NOTICE_REFUSED)
            return take_answer(stream, &notice);
    }
}

bool agent_stream_open(struct agent_stream *stream, struct process *process, struct perf_rings *rings, bool is_wall,
                       int wake_fd)
{
    struct sampling_request request = {{.type = MESSAGE_SAMPLE}, rings->plan, is_wall};
    for (;; request.plan.max_events = 0) {
        int socket = send_request(stream, process, &request);
        enum outcome outcome =
            socket < 0 ? refuse(stream, "its agent cannot be reached") : await_answer(stream, socket, rings, wake_fd);
        if (outcome != OUTCOME_READY)
            agent_stream_close(stream);
        if (socket >= 0)
            close(socket);
        if (outcome != OUTCOME_READY || stream->mechanism != MECHANISM_PERF)
            perf_rings_close(rings);
        if (outcome == OUTCOME_NO_RINGS)
            refuse(stream, "the server cannot take its perf events");
        if (outcome != OUTCOME_NO_RINGS || request.plan.max_events == 0)
            return outcome == OUTCOME_READY;
    }
}

/* Copies the bytes out, and leaves zeros. */
static void take_bytes(struct agent_stream *stream, void *to, size_t size)
{
    uint8_t *ring = stream->memory->ring;
    size_t offset = stream->read % SAMPLING_RING_BYTES, first = MIN(size, SAMPLING_RING_BYTES - offset);
    memcpy(mempcpy(to, ring + offset, first), ring, size - first);
    memset(ring + offset, 0, first);
    memset(ring, 0, size - first);
    stream->read += size;
}

bool agent_stream_read(struct agent_stream *stream, struct ledger *ledger)
{
    struct sampling_memory *memory = stream->memory;
    if (!memory)
        return true;
    fetch_add(&memory->heartbeat, 1);
    /* Pairs with the release in the agent's ring_write. */
    for (uint64_t start = stream->read;
         stream->read - start < SAMPLING_RING_BYTES &&
         load_acquire((uint32_t *)(void *)(memory->ring + stream->read % SAMPLING_RING_BYTES));) {
        struct sample_record record;
        uint8_t payload[STACK_MAX_BYTES];
        take_bytes(stream, &record, sizeof record);
        if (record.size > sizeof payload)
            return false;
        take_bytes(stream, payload, ROUND_UP(record.size, 8));
        store_release(&memory->read, stream->read);
        record.time = (int64_t)((uint64_t)record.time - (uint64_t)stream->clock_offset);
        ledger_take(ledger, &record, payload);
    }
    return true;
}

void agent_stream_stop(struct agent_stream *stream)
{
    if (!stream->memory)
        return;
    store_release(&stream->memory->stop, 1);
    syscall(SYS_futex, &stream->memory->stop, FUTEX_WAKE, 1);
}

bool agent_stream_is_done(const struct agent_stream *stream)
{
    return stream->memory && load_acquire(&stream->memory->done);
}

void agent_stream_close(struct agent_stream *stream)
{
    agent_stream_stop(stream);
    if (stream->memory)
        munmap(stream->memory, sizeof *stream->memory);
    stream->memory = NULL;
    stream->read = 0;
}
