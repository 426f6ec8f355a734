/* Commands with which a host spoils its own shared memory, or its own agent's conversation. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "actor.h"
#include "proto/packet.h"
#include "proto/sampling/wire.h"

RINGSIDE_PROVIDER(vandal, "Fault-Vandal");
RINGSIDE_COUNTER(vandal, mischief, 1, INFO, 0);

struct region {
    void *start, *end;
};

static struct region mapping_of(const char *memfd_name)
{
    struct region region = {0};
    char line[512], name[64], *rest;
    snprintf(name, sizeof name, "/memfd:%s ", memfd_name);
    FILE *maps = fopen("/proc/self/maps", "re");
    while (!region.start && fgets(line, sizeof line, maps)) {
        if (strstr(line, name)) {
            region.start = (void *)strtoull(line, &rest, 16);
            region.end = (void *)strtoull(rest + 1, NULL, 16);
        }
    }
    fclose(maps);
    /* A second view of the same pages, since the agent may unmap its own at any moment. */
    size_t size = (size_t)((char *)region.end - (char *)region.start);
    char *view = region.start ? mremap(region.start, 0, size, MREMAP_MAYMOVE) : MAP_FAILED;
    return view == MAP_FAILED ? (struct region){0} : (struct region){view, view + size};
}

/* The first descriptor whose entry in /proc begins so. The standard streams may be sockets too. */
static int find_descriptor(const char *beginning)
{
    for (int fd = STDERR_FILENO + 1; fd < 100; fd++) {
        char path[32], target[64] = "";
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
        if (readlink(path, target, sizeof target - 1) > 0 && strncmp(target, beginning, strlen(beginning)) == 0)
            return fd;
    }
    abort();
}

/* Small numbers and edges get past more checks than noise does. */
static uint32_t awkward_number(unsigned *seed)
{
    const uint32_t choices[] = {0,       8U << rand_r(seed) % 14, (uint32_t)rand_r(seed) % 40, UINT32_MAX, INT32_MAX,
                                1U << 31};
    return choices[(size_t)rand_r(seed) % COUNT_OF(choices)];
}

/* With `one_in` 1 it is all noise. Otherwise some of the words in use, and their neighbours, change. */
static void spoil(struct region region, unsigned one_in, unsigned *seed)
{
    uint32_t *at = region.start, *end = MIN((uint32_t *)region.end, at + 256 * KIB);
    for (bool was_in_use = true; at < end; at++) {
        bool is_candidate = load_relaxed(at) || was_in_use;
        was_in_use = load_relaxed(at);
        if (one_in == 1)
            store_relaxed(at, (uint32_t)rand_r(seed) * 3);
        else if (is_candidate && (unsigned)rand_r(seed) % one_in == 0)
            store_relaxed(at, awkward_number(seed));
    }
}

/* spoil REGION SEED ONE_IN, in a host whose buffer has the least size. Answers how many places have that name. */
static long long spoil_region(char **words)
{
    struct pool_shape shapes[POOL_COUNT];
    struct shared_memory memory;
    shared_memory_shape(BUFFER_MIN_BYTES, shapes);
    if (shared_memory_map(&memory, find_descriptor("/memfd:ringside "), shapes, true) < 0)
        abort();
    struct shared_header *header = memory.header;
    struct pool *pools = memory.pools;
    struct region pgo = mapping_of("ringside-pgo"), samples = mapping_of("ringside-samples");
    const struct {
        const char *name;
        struct region region;
    } places[] = {
        {"header", {header, header->losses}},
        {"losses", {header->losses, header->losses_by_type}},
        {"loss-totals", {&header->losses_overflowed, &header->losses_overflowed + 1}},
        {"loss-totals", {header->losses_by_type + TYPE_FIRST_SCHEMA, header->losses_by_type + TYPE_FIRST_SCHEMA + 4}},
        {"schemas", {header->schemas, header->schemas + 4 * KIB}},
        {"chunks", {pools[POOL_SMALL].taken, pools[POOL_SMALL].bytes}},
        {"chunks", {pools[POOL_MEDIUM].taken, pools[POOL_MEDIUM].bytes}},
        {"records", {pools[POOL_SMALL].bytes, pools[POOL_MEDIUM].taken}},
        {"records", {pools[POOL_MEDIUM].bytes, pools[POOL_LARGE].taken}},
        {"code", {pools[POOL_CODE].bytes, memory.annex}},
        {"counters", {&memory.annex->cells, &memory.annex->notes_begun}},
        {"names", {&memory.annex->notes_begun, memory.annex->notes + 64}},
        {"pgo", pgo},
        {"samples", samples},
    };
    unsigned seed = (unsigned)number(words[1]);
    long long found = 0;
    RINGSIDE_COUNTER_ADD(vandal, mischief, 1);
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        if (strcmp(places[i].name, words[0]) == 0 && places[i].region.start) {
            spoil(places[i].region, (unsigned)number(words[2]), &seed);
            found++;
        }
    }
    shared_memory_unmap(&memory);
    return found;
}

/* babble SEED: messages of real types with wrong sizes, contents and descriptors, and last one that no agent sends. */
static long long babble(char **words)
{
    static const uint32_t types[] = {MESSAGE_RULES_APPLIED, MESSAGE_DOORBELL,      MESSAGE_RESUMED,
                                     MESSAGE_CODE_COPIED,   MESSAGE_THREADS_NAMED, MESSAGE_MODULES_BEGIN,
                                     MESSAGE_MAPPING,       MESSAGE_MODULES_END,   MESSAGE_PGO_MEMORY};
    unsigned seed = (unsigned)number(words[0]);
    /* A copy, since the agent closes its own when the server hangs up. */
    int server = dup(find_descriptor("socket:")), null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    const int files[] = {null, STDIN_FILENO, find_descriptor("/memfd:ringside ")};
    uint32_t packet[64];
    for (int i = 0; i < 12; i++) {
        packet[0] = types[(size_t)rand_r(&seed) % COUNT_OF(types)];
        for (size_t word = 1; word < COUNT_OF(packet); word++)
            packet[word] = awkward_number(&seed);
        struct descriptors descriptors = {.count = (size_t)rand_r(&seed) % (MESSAGE_MAX_DESCRIPTORS + 1)};
        for (size_t k = 0; k < descriptors.count; k++)
            descriptors.fds[k] = files[(size_t)rand_r(&seed) % COUNT_OF(files)];
        packet_send(server, packet, sizeof packet - (size_t)rand_r(&seed) % (sizeof packet - 8), &descriptors);
    }
    const uint32_t last_types[] = {0, MESSAGE_HELLO, MESSAGE_RULES, MESSAGE_DOORBELL};
    packet[0] = last_types[(size_t)rand_r(&seed) % COUNT_OF(last_types)];
    send(server, packet, packet[0] == MESSAGE_DOORBELL ? 5 : sizeof packet, MSG_NOSIGNAL);
    return close(server) | close(null);
}

const struct command vandal_commands[] = {{"spoil", spoil_region}, {"babble", babble}, {NULL, NULL}};
