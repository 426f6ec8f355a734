/* Seeded events of the kinds that a service writes, to give the server work. The commands are those of paced.h. */
#include "tests/bench/paced.h"
#include "tests/bench/tracer.h"

static char paths[1024][40], queries[1024][96];

static inline uint64_t draw(void)
{
    static uint64_t state = 1;
    return state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
}

LOOP write_pairs(uint64_t index, uint64_t end)
{
    for (; index < end; index++) {
        uint64_t key = draw() >> 48;
        EMIT(pair, index, key);
    }
}

/* No two neighbours are of one type. */
LOOP write_mixed(uint64_t index, uint64_t end)
{
    for (; index < end; index++) {
        uint64_t key = draw() >> 48;
        if (index % 2 == 0)
            EMIT(pair, index, key);
        else
            EMIT(reply, index, (uint32_t)key);
    }
}

LOOP write_strings(uint64_t index, uint64_t end)
{
    for (; index < end; index++) {
        uint64_t id = draw();
        EMIT(request, id, paths[id >> 54], queries[id >> 44 & 1023], id >> 40 & 15 ? 200 : 404);
    }
}

#ifndef WITH_LTTNG
RINGSIDE_SPAN(bench, outer, 100, INFO, 0, (u64, index), (u64, key));
RINGSIDE_SPAN(bench, inner, 101, INFO, 0, (u64, index));

LOOP write_spans(uint64_t index, uint64_t end)
{
    for (; index < end; index++) {
        RINGSIDE_SPAN_SCOPE(bench, outer, index, draw() >> 48);
    }
}

/* Five records a step, all in an activity. */
LOOP write_nested(uint64_t index, uint64_t end)
{
    RINGSIDE_ACTIVITY_SCOPE(ringside_activity_create());
    for (; index < end; index++) {
        RINGSIDE_SPAN_SCOPE(bench, outer, index, draw() >> 48);
        {
            RINGSIDE_SPAN_SCOPE(bench, inner, index);
            EMIT(pair, index, draw() >> 48);
        }
    }
}
#endif

static const struct named_loop loops[] = {
    {"pairs", write_pairs}, {"mixed", write_mixed},   {"strings", write_strings},
#ifndef WITH_LTTNG
    {"spans", write_spans}, {"nested", write_nested},
#endif
};

int main(void)
{
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        snprintf(paths[i], sizeof paths[i], "/api/customers/%010u/orders", (unsigned)(draw() >> 32));
        snprintf(queries[i], sizeof queries[i],
                 "SELECT id, total FROM \"orders\" WHERE customer = %010u ORDER BY placed", (unsigned)(draw() >> 32));
    }
    tracer_start();
    puts("{}");
    for (struct bench_command command; read_command(&command);)
        run_paced(&command, loops, COUNT_OF(loops));
}
