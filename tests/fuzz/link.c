/*
 * The server's side of a connection, with the input in the agent's role: its control messages, its schemas, its chunks
 * and all else in its shared memory. Whatever it does, the session must be sound, and its neighbour's must be exact.
 */
#include "server/agents/link.h"

#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "proto/packet.h"
#include "server/base/state_lock.h"
#include "server/naming/namer.h"
#include "tests/fuzz/support/link_steps.h"
#include "tests/fuzz/support/sessions.h"

static struct shared_memory memory;
static struct session *session;
static int memory_fd, exit_fd, agent_socket;
static uint64_t input_number;

void fuzz_prepare(void)
{
    fuzz_server_open();
    link_add_seeds();
}

static void connect_agent(void)
{
    int pair[2];
    fuzz_require(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) == 0);
    agent_socket = pair[0];
    WITH_STATE_LOCK;
    link_create(pair[1]);
}

static void send_packet(unsigned descriptor_count, struct byte_reader packet)
{
    struct hello hello;
    if (packet.left >= sizeof hello && packet.at[0] == MESSAGE_HELLO) {
        memcpy(&hello, packet.at, sizeof hello);
        hello.instance[1] = input_number; /* the server remembers whom it has cut off */
        hello.wall_time = (int64_t)((uint64_t)hello.wall_time + (uint64_t)time_now(CLOCK_REALTIME));
        strcpy(hello.runtime, "native"); /* for "dotnet" the server would look for the runtime's own socket */
        packet = byte_reader_of(&hello, sizeof hello);
    }
    struct descriptors descriptors = {{memory_fd, exit_fd, memory_fd}, descriptor_count % 4};
    packet_send(agent_socket, packet.at, packet.left, &descriptors);
}

static void write_records(unsigned where, struct byte_reader records)
{
    const struct pool *pool = &memory.pools[where % POOL_COUNT];
    size_t index = where / POOL_COUNT % LINK_CHUNKS;
    struct chunk *chunk = &pool->chunks[index];
    if (chunk->state == CHUNK_FREE)
        *chunk = (struct chunk){.claim = memory.header->claims++, .tid = 100 + index % 2};
    size_t used = MIN(chunk->progress, pool->shape.chunk_bytes);
    size_t size = MIN(records.left, pool->shape.chunk_bytes - used);
    memcpy(pool_chunk_bytes(pool, index) + used, records.at, size);
    chunk->progress = used + ROUND_UP(size, 8);
    chunk->state = where & LINK_SEAL ? CHUNK_SEALED : CHUNK_OPEN;
    pool->taken[0] |= 1U << index;
}

static void drain(void)
{
    WITH_STATE_LOCK;
    session_catch_up(session);
}

static void take_step(unsigned action, unsigned detail, struct byte_reader piece)
{
    switch (action % LINK_ACTIONS) {
    case LINK_SEND:
        send_packet(detail, piece);
        break;
    case LINK_DESCRIBE:
        memcpy(memory.header->schemas + memory.header->schema_bytes % MIB, piece.at, piece.left);
        memory.header->schema_bytes += (uint32_t)piece.left;
        return;
    case LINK_WRITE:
        write_records(detail, piece);
        return;
    case LINK_SCRIBBLE:
        script_scribble(&memory, detail, piece);
        return;
    case LINK_DRAIN:
        drain();
        break;
    case LINK_RECONNECT:
        close(agent_socket);
        connect_agent();
        break;
    default:
        eventfd_write(exit_fd, 1);
    }
    uv_run(loop_get(), UV_RUN_NOWAIT);
}

static void feed_neighbour(struct process *neighbour)
{
    WITH_STATE_LOCK;
    struct schema schema = {.provider = "Next", .name = "door", .level = RINGSIDE_LEVEL_INFO};
    struct intake_event event = {.time = time_now(CLOCK_MONOTONIC), .payload = "", .tid = 1};
    intake_one(neighbour, process_add_type(neighbour, &schema), &event);
}

static void play(const uint8_t *bytes, size_t size)
{
    const struct pool_shape shapes[POOL_COUNT] = LINK_POOLS;
    AUTO_FUZZ_FILE file = fuzz_file_create("", 0, shared_memory_size(shapes) + sizeof(struct shared_annex));
    memory_fd = file.fd;
    exit_fd = eventfd(0, EFD_CLOEXEC);
    fuzz_require(shared_memory_map(&memory, memory_fd, shapes, true) == 0);
    links_open();
    stack_namers_open();
    connect_agent();
    script_play(bytes, size, take_step);
    state_lock();
    links_close_all();
    state_unlock();
    stack_namers_close();
    close(agent_socket);
    close(exit_fd);
    shared_memory_unmap(&memory);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    size_t descriptors = fuzz_count_descriptors();
    input_number++;
    state_lock();
    struct process *neighbour = fuzz_process_admit();
    state_unlock();
    AUTO_FREE char *body = format_string("{\"process\": \"%s\", \"rundown\": \"none\"}", neighbour->id.text);
    struct session *neighbours = fuzz_session_start(body);
    session = fuzz_session_start("{\"stubs\": \"individual\"}");
    feed_neighbour(neighbour);
    play(bytes, size);
    feed_neighbour(neighbour);

    state_lock();
    intake_exit(neighbour, NULL);
    fuzz_require(neighbours->events == 2 && neighbours->lost == 0 && neighbours->cut_off.count == 0);
    struct process *process;
    TAILQ_FOREACH (process, processes_all(), link) {
        fuzz_require(process->state == PROCESS_EXITED);
        fuzz_check_code(&process->code);
    }
    state_unlock();
    AUTO_BUFFER events = {0};
    fuzz_session_read(session, size, &events);
    fuzz_server_clear();
    fuzz_require(fuzz_count_descriptors() == descriptors);
    return 0;
}
