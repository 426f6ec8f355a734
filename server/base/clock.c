#include "server/base/clock.h"

#define CALIBRATION (4 * MILLISECOND)
#define REFRESH (10 * MILLISECOND)

/* The rate is measured over a stretch of at least this, and at most twice this, so that it follows NTP. */
#define BASELINE (2 * SECOND)

/* Two clocks that differ by less are taken to be the same clock, read at slightly different moments. */
#define WALL_STEP (20 * MICROSECOND)
#define NAMESPACE_STEP (100 * MILLISECOND)

static struct clock_line line, baseline, next_baseline;
static int64_t wall_offset;

/* The best of a few tries, since the thread may be interrupted between two readings. */
static struct clock_line read_pair(int64_t *wall)
{
    struct clock_line best = {0};
    uint64_t narrowest = UINT64_MAX;
    for (int attempt = 0; attempt < 3; attempt++) {
        uint64_t before = counter_read_in_order(PROCESSOR_COUNTER);
        int64_t time = time_now(CLOCK_MONOTONIC);
        uint64_t after = counter_read_in_order(PROCESSOR_COUNTER);
        int64_t wall_time = time_now(CLOCK_REALTIME);
        uint64_t width = counter_read_in_order(PROCESSOR_COUNTER) - before;
        if (width < narrowest) {
            narrowest = width;
            best = (struct clock_line){.ticks = before + (after - before) / 2, .time = time};
            *wall = wall_time;
        }
    }
    return best;
}

static void refresh(void)
{
    int64_t wall = 0;
    struct clock_line now = read_pair(&wall);
    if (llabs(wall - now.time - wall_offset) > WALL_STEP)
        wall_offset = wall - now.time;

    uint64_t ticks = MAX(now.ticks - baseline.ticks, 1);
    now.slope = (int64_t)(((__int128_t)(now.time - baseline.time) << 32) / ticks);
    /* Across a sleep of the machine the two clocks part, and that says nothing of the rate. */
    if (line.slope != 0 && llabs(now.slope - line.slope) > line.slope / 500) {
        now.slope = line.slope;
        baseline = next_baseline = now;
    } else if (now.time - next_baseline.time >= BASELINE) {
        baseline = next_baseline;
        next_baseline = now;
    }
    line = now;
}

static void refresh_if_stale(void)
{
    if (time_now(CLOCK_MONOTONIC) - line.time > REFRESH)
        refresh();
}

void clock_calibrate(void)
{
    int64_t wall;
    baseline = next_baseline = read_pair(&wall);
    for (struct timespec left = timespec_of(CALIBRATION); nanosleep(&left, &left) != 0;)
        continue;
    refresh();
}

struct clock_line clock_line_now(enum counter_kind kind, int64_t offset)
{
    refresh_if_stale();
    if (kind == COUNTER_MONOTONIC)
        return (struct clock_line){.ticks = (uint64_t)offset, .slope = INT64_C(1) << 32};
    return line;
}

int64_t clock_offset_of(enum counter_kind kind, uint64_t ticks, int64_t wall_time)
{
    int64_t offset = (int64_t)(ticks - (uint64_t)wall_time + (uint64_t)clock_wall_offset());
    return kind == COUNTER_MONOTONIC && (offset > NAMESPACE_STEP || offset < -NAMESPACE_STEP) ? offset : 0;
}

int64_t clock_wall_offset(void)
{
    refresh_if_stale();
    return wall_offset;
}

int64_t clock_wall_now(void)
{
    int64_t offset = clock_wall_offset();
    return time_now(CLOCK_MONOTONIC) + offset;
}
