/*
 * An agent of protocol 1, frozen: every later server must serve it as it is. It includes nothing of Ringside's, so each
 * number here is one that released agents have built in. It starts suspended, writes its events when it is resumed, and
 * prints what the server tells it.
 *
 *   agent-1 SOCKET VERSION
 */
#include <fcntl.h>
#include <link.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "expect.h"

#define ROUND_UP(size, unit) (((size_t)(size) + (unit)-1) / (unit) * (unit))
#define U32(...) (const uint32_t[]){__VA_ARGS__}, sizeof((const uint32_t[]){__VA_ARGS__})
#define U64(...) (const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__})
#define TEXT(literal) literal, sizeof(literal) - 1

/* Places in the shared memory, and in its annex. */
enum {
    SCHEMA_BYTES = 4,
    CLAIMS = 64,
    LOSSES_PENDING = 192,
    LOSSES = 256,
    SCHEMAS = 164096,
    POOLS = 4362240
};
enum {
    CELL_ROW_BYTES = 32768,
    NOTES_BEGUN = 524288,
    NOTES = 524292,
    ANNEX_BYTES = 1704000
};

enum {
    CODE_CHANGE = 1,
    ORDER = 16,
    STEP = 17,
    TICK = 20
}; /* types of record */
enum {
    TID = 77
};

static const uint32_t shapes[4][2] = {{512, 64}, {8192, 4}, {69632, 2}, {262144, 4}};
static size_t pool_at[5], chunks_taken[4];
static uint8_t *memory;
static int server;

/* What is being put together: a message, or a chunk's records. */
static uint8_t draft[8192];
static size_t drafted;

static void put(const void *bytes, size_t size)
{
    memcpy(draft + drafted, bytes, size);
    drafted += size;
}

static void pad_to(size_t size)
{
    memset(draft + drafted, 0, size - drafted);
    drafted = size;
}

static void move_draft(uint8_t *to)
{
    memcpy(to, draft, drafted);
    drafted = 0;
}

static void publish_32(size_t at, uint32_t value)
{
    __atomic_store_n((uint32_t *)(void *)(memory + at), value, __ATOMIC_SEQ_CST);
}

static void publish_64(size_t at, uint64_t value)
{
    __atomic_store_n((uint64_t *)(void *)(memory + at), value, __ATOMIC_SEQ_CST);
}

static uint64_t now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/* Passes `fd` too, and closes it, unless it is -1. */
static void send_draft(int fd)
{
    _Alignas(struct cmsghdr) char rights[CMSG_SPACE(sizeof fd)] = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){draft, drafted}, .msg_iovlen = 1};
    if (fd >= 0) {
        message.msg_control = rights;
        message.msg_controllen = sizeof rights;
        *(struct cmsghdr *)(void *)rights =
            (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(rights + CMSG_LEN(0), &fd, sizeof fd);
    }
    sendmsg(server, &message, MSG_NOSIGNAL);
    drafted = 0;
    if (fd >= 0)
        close(fd);
}

static void say(const void *bytes, size_t size, int fd)
{
    put(bytes, size);
    send_draft(fd);
}

static int create_sealed(size_t size, uint8_t **mapping)
{
    int fd = memfd_create("agent-1", MFD_ALLOW_SEALING);
    EXPECT(ftruncate(fd, (off_t)size) == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0);
    *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    EXPECT(*mapping != MAP_FAILED);
    return fd;
}

static size_t index_bytes(int pool)
{
    return ROUND_UP(64 + 64 * shapes[pool][1], 4096);
}

static int create_memory(void)
{
    pool_at[0] = POOLS;
    for (int i = 0; i < 4; i++)
        pool_at[i + 1] = pool_at[i] + index_bytes(i) + (size_t)shapes[i][0] * shapes[i][1];
    int fd = create_sealed(pool_at[4] + ANNEX_BYTES, &memory);

    /* Id; keywords; level, role and clock; the count of fields; names; and each field's type and name. */
    put(U32(1, 2, 0)), put(TEXT("\x04\x03Old\0order\0\x05id\0\x0dwho\0\x0btotal\0"));
    put(U32(2, 0, 0)), put(TEXT("\x14\x01Old\0step\0\x04n\0"));
    put(U32(3, 0, 0)), put(TEXT("\x24\x01Old\0orders\0\x05value\0"));
    put(U32(4, 0, 0)), put(TEXT("\x34\x01Old\0level\0\x0bvalue\0"));
    put(U32(5, 0, 0)), put(TEXT("\x84\0Old\0tick\0"));
    publish_32(SCHEMA_BYTES, (uint32_t)drafted);
    move_draft(memory + SCHEMAS);

    size_t annex = pool_at[4];
    publish_64(annex, 40);
    publish_64(annex + (size_t)15 * CELL_ROW_BYTES, 2);
    memcpy(memory + annex + 8, &(double){0.5}, 8);
    put(U32(1, TID)), put(TEXT("old-thread"));
    move_draft(memory + annex + NOTES);
    publish_32(annex + NOTES_BEGUN, 1);
    return fd;
}

/* Gives the drafted records a chunk of their own, and rings the doorbell. */
static void publish_chunk(int pool, uint32_t state)
{
    static uint64_t claims;
    size_t index = chunks_taken[pool]++, chunk = pool_at[pool] + 64 + 64 * index, size = drafted;
    EXPECT(index < shapes[pool][1]);
    __atomic_fetch_or((uint64_t *)(void *)(memory + pool_at[pool]), UINT64_C(1) << index, __ATOMIC_SEQ_CST);
    publish_64(chunk + 8, claims);
    publish_64(CLAIMS, ++claims);
    publish_32(chunk + 20, TID);
    move_draft(memory + pool_at[pool] + index_bytes(pool) + index * shapes[pool][0]);
    publish_64(chunk, size);
    publish_32(chunk + 16, state);
    say(U32(3, 0), -1);
}

static void put_record(uint32_t type, uint32_t flags, const void *payload, size_t size)
{
    put(U64(now(CLOCK_MONOTONIC))), put(U32((uint32_t)size, type | flags << 16)), put(payload, size);
    pad_to(ROUND_UP(drafted, 8));
}

static void write_events(void)
{
    static const char order[] = "\x2a\0\0\0\0\0\0\0\3\0\0\0Ada\0\0\0\0\0\0\x23\x40";
    put_record(ORDER, 0, TEXT(order));
    publish_chunk(0, 2);
    uint64_t began = now(CLOCK_MONOTONIC);
    put_record(STEP, 4, U32(7)), put(U64(0xb, 0xa));
    publish_chunk(1, 2);
    put_record(ORDER, 1 | 2, TEXT(order)), put(TEXT("0123456789abcdef")), put(U64(0xb));
    put_record(STEP, 8, TEXT("")), put(U64(0xb, 0xa, began));
    put_record(TICK, 0, TEXT(""));
    publish_64(LOSSES, ((uint64_t)TID << 16 | ORDER) << 26 | 5);
    publish_32(LOSSES_PENDING, 1);
    publish_chunk(2, 1);
}

static void put_code_change(uint32_t operation_and_kind, const void *place, size_t place_size, size_t described_bytes)
{
    put(U64(now(CLOCK_MONOTONIC))), put(U32(40 + (uint32_t)described_bytes, CODE_CHANGE));
    put(U32(operation_and_kind, TID, 1, 1)), put(place, place_size);
}

static void write_rundown(uint32_t serial, uint64_t since)
{
    put_code_change(8, U64(0, 0, 0), 0);
    put_code_change(6, U64(0x1000, 0x1000, 0), 32);
    put(U32(32, 0, 0, 0, 8)), put(TEXT("\0old-heap\0\0\0"));
    put_code_change(3 | 1 << 8, U64(0x1100, 0x40, since), 56);
    put(U32(56, 1, 9, 0, 7 | 3 << 16)), put(TEXT("\2old_sum\0t1\0mod\0")), put(U32(0, 12, 48 / 4));
    put(TEXT("sum.src\0"));
    put_code_change(9, U64(0, 0, serial), 0);
    publish_chunk(3, 2);
}

static int send_program(struct dl_phdr_info *program, size_t size, void *context)
{
    (void)size, (void)context;
    struct stat file;
    EXPECT(stat("/proc/self/exe", &file) == 0);
    for (const ElfW(Phdr) *part = program->dlpi_phdr; part < program->dlpi_phdr + program->dlpi_phnum; part++) {
        if (part->p_type != PT_LOAD || !(part->p_flags & PF_X))
            continue;
        uint64_t start = program->dlpi_addr + part->p_vaddr;
        put(U32(17, 0)), put(U64(start, start + part->p_memsz, part->p_offset, file.st_dev, file.st_ino, 2));
        say(TEXT("/old/agent-1\0"), open("/proc/self/exe", O_RDONLY));
    }
    return 1;
}

static void report_modules(uint32_t serial)
{
    uint64_t began = now(CLOCK_REALTIME);
    say(U32(16, 0), open("/", O_PATH));
    dl_iterate_phdr(send_program, NULL);
    put(U32(18, serial));
    say(U64(1, began, now(CLOCK_REALTIME), 1, 1, 0, 1, 1, 0, 0), -1);
}

static void offer_pgo_counters(void)
{
    uint8_t *counters;
    int fd = create_sealed(65536, &counters);
    put(U64(64 + 64)), pad_to(64);
    put(U32(1, 64)), put(U64(9, 0xc0de)), put(U32(8, 1)), put(TEXT("old_sum\0"));
    put(U32(66, 0, 1, 0)), put(U64(1000));
    move_draft(counters);
    say(U32(40, 0), fd);
}

static void say_hello(uint32_t version, uint64_t ticks, int memfd)
{
    put(U32(1, 0, version, 1 | 4)), put(U64(ticks, (uint64_t)getpid())), put(U32((uint32_t)getpid(), 0));
    put(U64(now(CLOCK_MONOTONIC), now(CLOCK_REALTIME))), put(shapes, sizeof shapes);
    put(TEXT("old")), pad_to(344), put(TEXT("native")), pad_to(376), put(TEXT("0.1.0")), pad_to(408);
    put(TEXT("an old warning\n")), pad_to(920);
    send_draft(memfd);
}

static void print_rules(const uint8_t *at, const uint8_t *end)
{
    for (; at < end; at += 11 + strlen((const char *)at + 11) + 1)
        dprintf(STDOUT_FILENO, "rule %s, keywords %d, wait %d, level %d\n", at + 11, at[0], at[8], at[10]);
}

int main(int argc, char **argv)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    EXPECT(argc == 3 && snprintf(address.sun_path, sizeof address.sun_path, "%s", argv[1]) > 0);
    server = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    EXPECT(connect(server, (const void *)&address, sizeof address) == 0);
    uint64_t started = now(CLOCK_MONOTONIC);
    say_hello((uint32_t)strtoul(argv[2], NULL, 10), started, create_memory());
    dprintf(STDOUT_FILENO, "%p\n", (void *)write_events);

    static uint32_t message[32768];
    for (ssize_t size; (size = recv(server, message, sizeof message, 0)) > 0;) {
        uint32_t type = message[0], serial = message[1];
        if (type == 64) {
            if (chunks_taken[3] == 0) {
                write_rundown(0, started);
                report_modules(0);
                offer_pgo_counters();
                say(U32(63, 0), -1); /* of a type that the server does not know */
            }
            print_rules((uint8_t *)message + 8, (uint8_t *)message + size);
            say(U32(2, serial, 1), -1);
        } else if (type == 65) {
            write_rundown(serial, started);
        } else if (type == 67) {
            write_events();
            say(U32(4, 0), -1);
        } else if (type == 69) {
            say(U32(6, serial), -1);
        } else if (type == 70) {
            dprintf(STDOUT_FILENO, "the server speaks %u\n", serial);
        } else if (type == 80 || type == 81) {
            report_modules(serial);
        }
    }
}
