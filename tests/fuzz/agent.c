/*
 * A real agent in this process, with the input in its server's role: control messages, and scribbles on the shared
 * memory. The agent must go on answering, enable just what the rules say, and leave its host able to write.
 */
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "proto/packet.h"
#include "proto/rule.h"
#include "proto/sampling/wire.h"
#include "proto/spool.h"
#include "tests/fuzz/support/script.h"

#define PROVIDER "Acme-Shop"
#define KEYWORDS 0x6
#define LAST_SERIAL 0x5eed5eed
#define CODE_ADDRESS 0x10000 /* nothing is mapped there, as after a careless unload */

enum action {
    SEND, /* a packet; the detail is a `passed` */
    FILL, /* the first bytes of the next file that is passed */
    SCRIBBLE,
    WRITE, /* an event; the detail chooses its size */
    ACTIONS,
};

enum passed {
    PASS_NOTHING,
    PASS_FILE,
    PASS_FILE_AND_SOCKET,
    PASS_SPOOL,
    PASSES,
};

static int server;
static struct shared_memory memory;
static struct ringside_event *event;
static struct byte_reader filling;

static void add_seeds(void)
{
    AUTO_BUFFER script = {0};
    uint8_t rules[128], *end = put_bytes(rules, &(struct message){MESSAGE_RULES, 1}, sizeof(struct message));
    end = rule_write(&(struct rule){"Other", 0, 0, 0, false}, end);
    end = rule_write(&(struct rule){"A?me-*p", RINGSIDE_LEVEL_INFO, 0x2, 0, true}, end);
    script_add(&script, SEND, PASS_NOTHING, rules, (size_t)(end - rules));
    script_add(&script, WRITE, 1, NULL, 0);
    script_add_scribble(&script, SCRIBBLE, AREA_POOL, 0, (const uint64_t[]){5, 0, 0, 0, 0, 0, 0, 0, 8, 1, 1, 1}, 96);
    script_add_scribble(&script, SCRIBBLE, AREA_HEADER, 0, (const uint32_t[]){1, 0, 0}, 12);
    script_add(&script, WRITE, 200, NULL, 0);
    for (uint32_t type = MESSAGE_RUNDOWN; type <= MESSAGE_NAME_THREADS; type++)
        script_add(&script, SEND, PASS_NOTHING, &(struct message){type, 2}, sizeof(struct message));
    fuzz_add_seed(script.bytes, script.length);

    script.length = 0;
    script_add(&script, FILL, 0, (const struct code_copy[]){{CODE_ADDRESS, 64, 16, 1}, {0}},
               2 * sizeof(struct code_copy));
    script_add(&script, SEND, PASS_FILE, &(struct copy_code_request){{MESSAGE_COPY_CODE, 3}, 0, 2}, 24);
    script_add(&script, FILL, 0, (const uint64_t[]){SPOOL_MAGIC, 0}, 16);
    script_add(&script, SEND, PASS_SPOOL, &(struct message){MESSAGE_COLLECT, 0}, sizeof(struct message));
    script_add(&script, SEND, PASS_NOTHING, &(struct message){MESSAGE_CHECK_MODULES, 4}, sizeof(struct message));
    fuzz_add_seed(script.bytes, script.length);

    script.length = 0;
    struct sampling_request request = {{MESSAGE_SAMPLE, 0}, {99, 4096, 1, 0}, 1};
    script_add(&script, SEND, PASS_FILE_AND_SOCKET, &request, sizeof request);
    script_add(&script, SEND, PASS_NOTHING, &(struct message){MESSAGE_REPORT_MODULES, 5}, sizeof(struct message));
    fuzz_add_seed(script.bytes, script.length);
}

static void start_agent(const char *path)
{
    /* The fuzzer's own threads are not to be interrupted, and the settings of whoever runs it do not apply. */
    setenv("RINGSIDE_SOCKET", path, 1);
    setenv("RINGSIDE_SIGNALS", "off", 1);
    setenv("RINGSIDE_SAMPLER", "signal", 1);
    setenv("RINGSIDE_BUFFER", "1M", 1);
    static const struct ringside_field field = {RINGSIDE_TYPE_BYTES, "bytes"};
    struct ringside_event_options options = {
        .size = sizeof options, .name = "sale", .keywords = KEYWORDS, .fields = &field, .field_count = 1};
    event = ringside_event_create(ringside_provider_create(PROVIDER), &options);
    struct ringside_code_heap *heap = ringside_code_heap_create("heap", NULL, 0);
    fuzz_require(event && ringside_code_add(heap, RINGSIDE_CODE_METHOD, (void *)CODE_ADDRESS, 64, "method") == 0);
    fuzz_require(ringside_start(NULL) == 0);
}

void fuzz_prepare(void)
{
    add_seeds();
    char folder[] = "/tmp/ringside-fuzz-XXXXXX";
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    fuzz_require(mkdtemp(folder));
    snprintf(address.sun_path, sizeof address.sun_path, "%s/agent.sock", folder);
    int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    fuzz_require(bind(listener, (const void *)&address, sizeof address) == 0 && listen(listener, 1) == 0);
    start_agent(address.sun_path);
    server = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    close(listener);
    unlink(address.sun_path);
    rmdir(folder);

    struct hello hello;
    struct descriptors descriptors;
    fuzz_require(packet_receive(server, &hello, sizeof hello, &descriptors, 0) == sizeof hello);
    fuzz_require(shared_memory_map(&memory, descriptors.fds[HELLO_MEMORY], hello.pools, true) == 0);
    descriptors_close(&descriptors);
}

/* Returns the size of the next message, whose descriptors it drops. */
static ssize_t receive(int socket, struct message *message)
{
    struct descriptors descriptors;
    ssize_t size;
    while ((size = packet_receive(socket, message, sizeof *message, &descriptors, 0)) == -EINTR)
        continue;
    descriptors_close(&descriptors);
    return size;
}

/* The agent obeys in order. If it never answers, libFuzzer reports the time-out. */
static void await_agent(void)
{
    static uint32_t serial = LAST_SERIAL;
    struct message request = {MESSAGE_COPY_CODE, ++serial}, reply = {0};
    fuzz_require(packet_send(server, &request, sizeof request, NULL) == 0);
    while (reply.type != MESSAGE_CODE_COPIED || reply.serial != serial)
        fuzz_require(receive(server, &reply) > 0);
}

static void check_rules(struct byte_reader rules)
{
    bool wanted = false;
    for (struct rule rule; rule_read(&rules, &rule);)
        wanted |= (!rule.level || rule.level >= RINGSIDE_LEVEL_INFO) && (!rule.keywords || rule.keywords & KEYWORDS) &&
                  !strchr(rule.provider, '[') && fnmatch(rule.provider, PROVIDER, FNM_NOESCAPE) == 0;
    fuzz_require(ringside_event_enabled(event) == wanted);
}

static void send_packet(enum passed passed, struct byte_reader packet)
{
    struct message message = {0};
    memcpy(&message, packet.at, MIN(packet.left, sizeof message));
    size_t file_size = passed == PASS_SPOOL ? sizeof(struct spool) + SPOOL_MIN_BYTES : sizeof(struct sampling_memory);
    AUTO_FUZZ_FILE file = fuzz_file_create(filling.at, filling.left, file_size);
    /* A sampler stops as soon as it has started. */
    if (message.type == MESSAGE_SAMPLE)
        fuzz_require(pwrite(file.fd, "\1", 1, offsetof(struct sampling_memory, stop)) == 1);
    int pair[2];
    fuzz_require(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) == 0);
    struct descriptors descriptors = {{file.fd, pair[1]}, passed == PASS_SPOOL ? 1 : passed};
    fuzz_require(packet_send(server, packet.at, packet.left, &descriptors) == 0);
    close(pair[1]);
    await_agent();
    while (receive(pair[0], &(struct message){0}) > 0)
        continue;
    close(pair[0]);
    if (read_bytes(&packet, sizeof message) && message.type == MESSAGE_RULES)
        check_rules(packet);
}

static void take_step(unsigned action, unsigned detail, struct byte_reader piece)
{
    static const uint8_t payload[UINT8_MAX * UINT8_MAX];
    action %= ACTIONS;
    /* An empty packet is the end of the connection. */
    if (action == SEND && piece.left > 0) {
        send_packet(detail % PASSES, piece);
    } else if (action == FILL) {
        filling = piece;
    } else if (action == SCRIBBLE) {
        script_scribble(&memory, detail, piece);
    } else if (action == WRITE) {
        errno = EDOM;
        ringside_write(event, payload, (size_t)detail * detail);
        fuzz_require(errno == EDOM);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    filling = byte_reader_of("", 0);
    script_play(bytes, size, take_step);
    send_packet(PASS_NOTHING, byte_reader_of(&(struct message){MESSAGE_RULES, 0}, sizeof(struct message)));
    for (unsigned area = 0; area < AREA_COUNT; area++)
        memset(script_area(&memory, area), 0, AREA_BYTES);
    /* Its thread may have a few open just now. */
    fuzz_require(fuzz_count_descriptors() < 32);
    return 0;
}
