/* lib/ringside/symbolizer: answers the server's questions about ELF files, as wire.h says, until the server goes. */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "proto/packet.h"
#include "server/base/limits.h"
#include "server/native/symbolizer/describe.h"
#include "server/native/wire.h"

#define ANSWER_SLOTS (1 << 19)
#define ANSWER_BYTES (64 * MIB)

static struct open_image {
    uint64_t file_serial;
    uint64_t root_serial;
    uint64_t opened_at; /* these two count questions; 0: the place is free */
    uint64_t used_at;
    struct image image;
} images[LIMIT_SYMBOLIZER_FILES];

/* Recent answers. One that finds its slot taken replaces what is there. */
static struct answer {
    uint64_t image_opened_at;
    uint64_t offset;
    uint32_t start; /* in `answer_bytes` */
    uint32_t size;
} answers[ANSWER_SLOTS];
static struct buffer answer_bytes;

static struct open_image *find_image(const struct wire_question *question, const struct descriptors *descriptors)
{
    static uint64_t now;
    now++;
    struct open_image *oldest = images;
    for (struct open_image *entry = images; entry < images + COUNT_OF(images); entry++) {
        if (entry->file_serial == question->file_serial && entry->root_serial == question->root_serial) {
            entry->used_at = now;
            return entry;
        }
        oldest = entry->used_at < oldest->used_at ? entry : oldest;
    }
    if (oldest->opened_at)
        image_close(&oldest->image);
    *oldest = (struct open_image){question->file_serial, question->root_serial, .opened_at = now, .used_at = now};
    int root = descriptors->count > 1 ? descriptors->fds[1] : -1;
    image_open(&oldest->image, descriptors->fds[0], question->path, root, question->skip_dwarf);
    return oldest;
}

static void put_answer(struct buffer *reply, struct open_image *entry, uint64_t offset)
{
    if (answer_bytes.length > ANSWER_BYTES) {
        memset(answers, 0, sizeof answers);
        answer_bytes.length = 0;
    }
    uint64_t hash = (offset + (entry->opened_at << 32)) * UINT64_C(0x9e3779b97f4a7c15);
    struct answer *answer = &answers[(hash >> 40) % ANSWER_SLOTS];
    if (answer->image_opened_at != entry->opened_at || answer->offset != offset) {
        size_t start = answer_bytes.length;
        describe_offset(&answer_bytes, &entry->image, offset);
        *answer = (struct answer){entry->opened_at, offset, (uint32_t)start, (uint32_t)(answer_bytes.length - start)};
    }
    buffer_append(reply, answer_bytes.bytes + answer->start, answer->size);
}

static bool is_unchanged(const struct wire_question *question, int fd)
{
    return file_stamps_equal(question->stamp, file_stamp_of(fd));
}

static void write_reply(struct buffer *reply, const struct wire_question *question,
                        const struct descriptors *descriptors)
{
    if (is_unchanged(question, descriptors->fds[0])) {
        struct open_image *entry = find_image(question, descriptors);
        put_string(reply, entry->image.warning);
        put_string(reply, entry->image.build_id);
        for (size_t i = 0; i < question->count; i++)
            put_answer(reply, entry, question->offsets[i]);
        if (is_unchanged(question, descriptors->fds[0]))
            return;
    }
    struct image nothing = {0};
    reply->length = 0;
    put_string(reply, "the file has been written to since it was mapped");
    put_string(reply, NULL);
    for (size_t i = 0; i < question->count; i++)
        describe_offset(reply, &nothing, question->offsets[i]);
}

static void confine(void)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGINT, SIG_IGN); /* a terminal sends it to the server too, which then ends us */
    unsetenv("DEBUGINFOD_URLS");
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    /* A sanitizer has reserved terabytes by now, and needs more. */
    bool is_sanitized = dlsym(RTLD_DEFAULT, "__sanitizer_print_stack_trace") != NULL;
    if (!is_sanitized)
        setrlimit(RLIMIT_DATA, &(struct rlimit){LIMIT_SYMBOLIZER_BYTES, LIMIT_SYMBOLIZER_BYTES});
    /* When memory runs out, it is this process that should go, and no host. */
    FILE *score = fopen("/proc/self/oom_score_adj", "we");
    if (score) {
        fputs("1000", score);
        fclose(score);
    }
}

int main(void)
{
    confine();
    elf_version(EV_CURRENT);
    static struct wire_question question;
    struct descriptors descriptors;
    while (packet_receive(STDIN_FILENO, &question, sizeof question, &descriptors, 0) > 0) {
        if (descriptors.count == 0 || question.count > WIRE_MAX_OFFSETS)
            return EXIT_FAILURE;
        AUTO_BUFFER reply = {0};
        write_reply(&reply, &question, &descriptors);
        descriptors_close(&descriptors);
        uint64_t length = reply.length;
        fwrite(&length, sizeof length, 1, stdout);
        fwrite(reply.bytes, 1, reply.length, stdout);
        if (fflush(stdout) != 0)
            return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
