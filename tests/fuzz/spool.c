/* What compilers put in a collector's spool. Whatever that is, the collection that is written must read back whole. */
#include <sys/mman.h>
#include <unistd.h>

#include "server/collections/collector.h"
#include "server/collections/reader.h"
#include "tests/fuzz/support/script.h"

#define LANES 4
#define SPOOL_BYTES (sizeof(struct spool) + SPOOL_MIN_BYTES)

enum action {
    APPEND,   /* to the lane that the detail names */
    SCRIBBLE, /* on the lanes, the holders or the links */
    PASS,
    ACTIONS,
};

static struct collector *collector;
static struct spool *spool;

static void add_part(struct buffer *script, unsigned lane, enum part_tag tag, const char *bytes, size_t size)
{
    uint8_t part[64];
    put_bytes(part_put_head(part, tag, size), bytes, size);
    script_add(script, APPEND, lane, part, PART_HEAD_BYTES + size);
}

void fuzz_prepare(void)
{
    AUTO_BUFFER script = {0};
    for (unsigned round = 0; round < 4; round++) {
        unsigned lane = round % 2;
        add_part(&script, lane, PART_BEGIN, "toy\0amd64\0f", sizeof "toy\0amd64\0f");
        add_part(&script, lane, PART_INPUT, "input", 5);
        add_part(&script, lane, PART_QUERY, "size\0\1\0\0\0k8", 11);
        script_add(&script, PASS, 0, NULL, 0);
        add_part(&script, lane, PART_FILE_CONTENTS, "a.h\0int a;", 10);
        add_part(&script, lane, PART_CODE, "\x90\xc3", 2);
        if (round < 3)
            add_part(&script, lane, round == 1 ? PART_DISCARD : PART_END, round ? "\1no" : "\0\0\0", 4);
    }
    fuzz_add_seed(script.bytes, script.length);
    script_add(&script, SCRIBBLE, 0, "\x08\x01\x80", 3);
    fuzz_add_seed(script.bytes, script.length);
}

static void take_step(unsigned action, unsigned detail, struct byte_reader piece)
{
    if (action % ACTIONS == APPEND) {
        struct spool_lane *lane = &spool->lanes[detail % LANES];
        size_t offset = lane->published % SPOOL_CHUNK_BYTES, size = MIN(piece.left, SPOOL_CHUNK_BYTES - offset);
        memcpy(spool->chunks[detail % LANES] + offset, piece.at, size);
        lane->published += size;
    } else if (action % ACTIONS == SCRIBBLE) {
        uint8_t *areas[] = {(uint8_t *)spool->lanes, (uint8_t *)spool->holders, (uint8_t *)spool->links};
        size_t offset = read_number(&piece, 1);
        memcpy(areas[detail % COUNT_OF(areas)] + offset, piece.at, MIN(piece.left, LANES * CACHE_LINE - offset));
    } else {
        collector_pass(collector);
    }
}

static void check_file(const char *path, const struct collection_summary *summary)
{
    struct collection_reader reader;
    fuzz_require(collection_open(&reader, path, &(struct error){0}) && reader.index.contexts == summary->contexts);
    uint64_t outcomes[OUTCOME_COUNT] = {0};
    for (uint64_t number = 1; number <= summary->contexts; number++) {
        const struct context *context = collection_read(&reader, number, &(struct lost_run){0});
        fuzz_require(context);
        outcomes[context->result.outcome]++;
    }
    fuzz_require(memcmp(outcomes, summary->outcomes, sizeof outcomes) == 0);
    collection_close(&reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    int file = memfd_create("collection", MFD_CLOEXEC);
    collector = collector_create(file, &(struct collector_limits){.buffer_bytes = SPOOL_MIN_BYTES}, &(struct error){0});
    fuzz_require(collector);
    spool = mmap(NULL, SPOOL_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, collector_spool_fd(collector), 0);
    spool->lanes_used = LANES;
    for (uint32_t lane = 0; lane < LANES; lane++) {
        spool->lanes[lane].first_chunk = lane;
        spool->holders[lane] = spool->links[lane] = lane + 1;
    }
    script_play(bytes, size, take_step);
    /* A member that holds no lock has ended, so nothing is waited for. */
    for (uint32_t lane = 0; lane < LANES; lane++)
        spool->lanes[lane].member = 1;
    struct collection_summary summary;
    fuzz_require(collector_finish(collector, &summary) == 0);
    munmap(spool, SPOOL_BYTES);
    AUTO_FREE char *path = format_string("/proc/self/fd/%d", file);
    check_file(path, &summary);
    close(file);
    return 0;
}
