/* Code heaps, walkers and PGO as the first release offered them, frozen. Saves to argv[1], and stays until its input
 * ends. */
#include <errno.h>
#include <unistd.h>

#include <ringside.h>

#include "expect.h"

RINGSIDE_PROVIDER(old, "Old");
RINGSIDE_EVENT(old, walked, 1, INFO, 0);

static char code[4096];

static int enumerate(struct ringside_code_heap *heap, void *name)
{
    return ringside_code_add(heap, RINGSIDE_CODE_HELPER, code + 2048, 16, name);
}

static void name_code(void)
{
    struct ringside_code_heap *heap = ringside_code_heap_create("old-heap", code, sizeof code);
    struct ringside_code_line line = {0, 12, "sum.src", NULL};
    struct ringside_code_options options = {.size = sizeof options, .tier = "t1", .lines = &line, .line_count = 1};
    EXPECT(heap && ringside_code_heap_set_end(heap, code + 3072) == 0);
    EXPECT(ringside_code_add_with(heap, RINGSIDE_CODE_METHOD, code, 64, "method", &options) == 0);
    EXPECT(ringside_code_add(heap, RINGSIDE_CODE_BLOCK, code + 128, 128, "block") == 0);
    EXPECT(ringside_code_add(heap, RINGSIDE_CODE_STUB, code + 136, 8, "stub") == 0);
    EXPECT(ringside_code_move(heap, RINGSIDE_CODE_BLOCK, code + 128, code + 1024) == 0);
    EXPECT(ringside_code_add(heap, RINGSIDE_CODE_METHOD, code + 512, 8, "removed") == 0);
    EXPECT(ringside_code_remove(heap, RINGSIDE_CODE_METHOD, code + 512) == 0);
    EXPECT(ringside_code_remove(heap, RINGSIDE_CODE_METHOD, code + 512) == -ENOENT);
    EXPECT(ringside_code_heap_set_enumerator(heap, enumerate, "enumerated") == 0);
    ringside_code_heap_destroy(ringside_code_heap_create("brief", NULL, 0));
}

static void name_frame(struct ringside_frame *frame, void *name_at)
{
    struct ringside_frame_name name = {.size = sizeof name, .line = 3};
    if (ringside_frame_read(frame, (uintptr_t)name_at, (void *)&name.name, sizeof name.name) == 0)
        ringside_frame_add(frame, &name);
}

static void walk(void)
{
    static const char *name = "interpreted";
    EXPECT(ringside_walker_add(name_frame, (void *)&name) == 0);
    RINGSIDE_EMIT(old, walked);
    EXPECT(ringside_walker_remove(name_frame, (void *)&name) == 0);
}

static void count(const char *path)
{
    struct ringside_pgo_entry schema[] = {
        {RINGSIDE_PGO_BLOCK_COUNT_32, 0, 1, 0, 0},
        {RINGSIDE_PGO_EDGE_COUNT_64, 1, 1, 2, 0},
        {RINGSIDE_PGO_HANDLE_COUNT_32, 3, 1, RINGSIDE_PGO_FLAG_CLASS, 0},
        {RINGSIDE_PGO_TYPE_TABLE, 3, RINGSIDE_PGO_TABLE_SLOTS, RINGSIDE_PGO_FLAG_CLASS, 0},
        {RINGSIDE_PGO_HANDLE_COUNT_64, 4, 1, 0, 0},
        {RINGSIDE_PGO_METHOD_TABLE, 4, RINGSIDE_PGO_TABLE_SLOTS, 0, 0},
    };
    struct ringside_pgo_method method = {sizeof method, "method", 9, 0xc0de};
    uint64_t data[68];
    EXPECT(ringside_pgo_layout(schema, 6) == sizeof data);
    char *counters = ringside_pgo_allocate(&method, schema, 6);
    EXPECT(counters && ringside_pgo_name_type(100, "Circle") == 0 && ringside_pgo_name_method(200, "area") == 0);
    void *at[6];
    for (int i = 0; i < 6; i++)
        at[i] = counters + schema[i].offset;
    ringside_pgo_count_32(at[0]), ringside_pgo_count_atomic_32(at[0]), ringside_pgo_count_scalable_32(at[0]);
    ringside_pgo_count_64(at[1]), ringside_pgo_count_atomic_64(at[1]), ringside_pgo_count_scalable_64(at[1]);
    ringside_pgo_sample_32(at[2], at[3], RINGSIDE_PGO_TABLE_SLOTS, 100);
    ringside_pgo_sample_64(at[4], at[5], RINGSIDE_PGO_TABLE_SLOTS, 200);

    EXPECT(ringside_pgo_save(path, RINGSIDE_PGO_LIVE) == 0 && ringside_pgo_load(path) == 0);
    EXPECT(ringside_pgo_read(&method, schema, 6, data, sizeof data) == (RINGSIDE_PGO_LIVE | RINGSIDE_PGO_LOADED));
    struct ringside_pgo_likely likely;
    EXPECT(data[1] == 6 && ringside_pgo_likeliest(schema, 3, data, &likely, 1) == 1);
    EXPECT(likely.value == 100 && likely.likelihood == 100);
}

int main(int argc, char **argv)
{
    EXPECT(argc == 2 && ringside_start(NULL) == 0);
    name_code();
    walk();
    count(argv[1]);
    dprintf(STDOUT_FILENO, "%p\n", (void *)code);
    return getchar() == EOF ? 0 : 1;
}
