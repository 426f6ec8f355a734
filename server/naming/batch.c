#include "server/naming/batch.h"

#include "server/base/clock.h"
#include "server/base/limits.h"
#include "server/base/state_lock.h"
#include "server/native/job.h"
#include "server/processes/native_refresh.h"

/* Frames at one address share a site for so long. If the code there changed meanwhile, they all go unnamed. */
#define SITE_PERIOD (32 * MILLISECOND)

/* Code that is reported later than this may not be what ran. */
#define PROMPT_REPORT (100 * MILLISECOND)

#define LATE_CODE_WAIT_IN_HASTE (250 * MILLISECOND)
#define SITES_PER_TURN 4096

/* A raw stack is its root node, and then from the outermost frame on a location, or a site with this bit. */
#define IS_SITE (UINT32_C(1) << 31)

struct site {
    uint64_t address;
    int64_t first;
    int64_t last;
    struct native_place place; /* the job holds its module */
    uint32_t question;
    uint32_t location;
};

struct stack_batch *stack_batch_create(struct location_cache *cache)
{
    struct stack_batch *batch = allocate(sizeof *batch);
    *batch = (struct stack_batch){
        .cache = cache, .sites.value_bytes = sizeof(struct site), .opened_at = time_now(CLOCK_MONOTONIC)};
    cache->references++;
    return batch;
}

void stack_batch_destroy(struct stack_batch *batch)
{
    if (!batch)
        return;
    native_job_release(batch->job);
    intern_set_clear(&batch->sites);
    intern_set_clear(&batch->stacks);
    location_cache_release(batch->cache);
    free(batch);
}

/* ---- Arrival ---- */

static uint32_t add_site(struct stack_batch *batch, uint64_t address, int64_t time)
{
    uint64_t key[] = {address, (uint64_t)(time / SITE_PERIOD)};
    uint32_t number = intern_set_add(&batch->sites, key, sizeof key);
    struct site *site = intern_set_value(&batch->sites, number);
    *site = (struct site){address, site->last ? MIN(site->first, time) : time, .last = MAX(site->last, time)};
    batch->latest_site = MAX(batch->latest_site, time);
    return number | IS_SITE;
}

static uint32_t add_address(struct stack_batch *batch, const struct process *process, uint64_t address, int64_t time,
                            bool code_in_doubt)
{
    const struct code_range *range = code_in_doubt ? NULL : code_map_resolve(&process->code, address, time);
    if (range)
        return location_of_generated(batch->cache, range, address, false);
    struct native_place place = native_map_find(&process->native, address, time, true);
    uint32_t location = place.permanent && !code_in_doubt ? location_find(batch->cache, place, address) : 0;
    batch->needs_modules |= !place.permanent;
    batch->needs_code |= code_in_doubt || (!place.module && process->code.enumerated_heaps > 0 &&
                                           !location_find(batch->cache, (struct native_place){0}, address));
    return location ? location : add_site(batch, address, time);
}

uint32_t stack_batch_add(struct stack_batch *batch, const struct process *process, const struct sample *sample)
{
    struct stack_table *table = batch->cache->table;
    size_t count = MIN(sample->frame_count, LIMIT_STACK_FRAMES);
    uint32_t raw[1 + LIMIT_STACK_FRAMES];
    raw[0] = sample->whole && count == sample->frame_count ? STACK_ROOT : STACK_CUT;
    bool code_in_doubt = code_map_in_doubt(&process->code, sample->time);

    pthread_mutex_lock(&table->lock);
    size_t unnamed = intern_set_bytes(&batch->sites) + intern_set_bytes(&batch->stacks);
    bool has_room = unnamed < LIMIT_UNNAMED_STACK_BYTES && stack_table_bytes(table) < LIMIT_PROFILE_BYTES &&
                    memory_may_grow(unnamed);
    for (size_t i = 0; has_room && i < count; i++) {
        const struct sample_frame *frame = &sample->frames[i];
        raw[count - i] = frame->name ? location_of_named_frame(batch->cache, frame)
                                     : add_address(batch, process, frame->address, sample->time, code_in_doubt);
    }
    pthread_mutex_unlock(&table->lock);
    return has_room ? intern_set_add(&batch->stacks, raw, (1 + count) * sizeof *raw) : 0;
}

/* ---- Sites ---- */

typedef void site_step(struct stack_batch *batch, const struct process *process, struct site *site);

/* Returns how many are still without a location. */
static size_t for_each_unnamed(struct stack_batch *batch, const struct process *process, site_step *step)
{
    size_t left = 0, count = intern_set_count(&batch->sites);
    for (uint32_t number = 1; number <= count;) {
        if (number > 1)
            state_lock_yield();
        pthread_mutex_lock(&batch->cache->table->lock);
        for (size_t end = MIN(number + SITES_PER_TURN, count + 1); number < end; number++) {
            struct site *site = intern_set_value(&batch->sites, number);
            if (!site->location)
                step(batch, process, site);
            left += !site->location;
        }
        pthread_mutex_unlock(&batch->cache->table->lock);
    }
    return left;
}

static bool is_uncertain(const struct process *process, const struct site *site)
{
    return code_map_in_doubt(&process->code, site->first) || site->first < process->code.history.horizon;
}

/* An enumerator's code is dated by the rundown that found it. */
static const struct code_range *first_reported(const struct code_map *map, uint64_t address, int64_t time)
{
    int64_t wait = time < map->history.horizon ? 0 : map->enumerated_heaps ? LIMIT_RUNDOWN_WAIT : LIMIT_LATE_CODE_WAIT;
    return code_map_resolve_next(map, address, time, MIN(time, TIME_LATEST - wait) + wait);
}

static void name_from(struct stack_batch *batch, const struct process *process, struct site *site,
                      const struct code_range *first, const struct code_range *last)
{
    if (first && last && first->id == last->id && first->span.start == last->span.start)
        site->location =
            location_of_generated(batch->cache, first, site->address,
                                  is_uncertain(process, site) || first->loaded > site->first + PROMPT_REPORT);
    else if (first && last)
        site->location = location_of_unknown(batch->cache, site->address, true);
}

static void name_if_reported_late(struct stack_batch *batch, const struct process *process, struct site *site)
{
    name_from(batch, process, site, first_reported(&process->code, site->address, site->first),
              first_reported(&process->code, site->address, site->last));
}

static struct native_place place_of(const struct process *process, const struct site *site)
{
    const struct native_map *map = &process->native;
    bool current = !map->ask || map->latest.last;
    struct native_place place = native_map_find(map, site->address, site->first, current);
    struct native_place later = native_map_find(map, site->address, site->last, current);
    if (place.module != later.module)
        return (struct native_place){.uncertain = true};
    place.uncertain |= later.uncertain;
    return place;
}

static void ask_about(struct stack_batch *batch, const struct process *process, struct site *site)
{
    name_from(batch, process, site, code_map_resolve(&process->code, site->address, site->first),
              code_map_resolve(&process->code, site->address, site->last));
    if (site->location)
        return;
    site->place = place_of(process, site);
    /* A runtime's own images are files too, and it may report their methods. */
    if (!site->place.module || !site->place.module->file || !site->place.module->file->is_elf)
        name_if_reported_late(batch, process, site);
    if (site->location || !site->place.module)
        return;
    site->location = location_find(batch->cache, site->place, site->address);
    if (!site->location)
        site->question = native_job_add(batch->job, site->place.module, site->address);
}

static const struct native_symbol *answer_for(const struct native_job *job, const struct site *site)
{
    static const struct native_symbol late = {.warning = "the server could not wait for the symbolizer"};
    static const struct native_symbol large = {.warning = "the symbolizer's replies are too large"};
    return !native_job_is_done(job)     ? &late
           : native_job_overflowed(job) ? &large
                                        : native_job_symbol(job, site->question);
}

static void take_answer(struct stack_batch *batch, const struct process *process, struct site *site)
{
    (void)process;
    if (!site->place.module)
        return;
    site->location = location_find(batch->cache, site->place, site->address);
    if (!site->location)
        site->location = location_of_native(batch->cache, site->place, site->address, answer_for(batch->job, site));
}

static void give_up(struct stack_batch *batch, const struct process *process, struct site *site)
{
    site->location =
        location_of_unknown(batch->cache, site->address, site->place.uncertain || is_uncertain(process, site));
}

/* An address that was waited for in vain is not waited for again. */
static void look_for_late_code(struct stack_batch *batch, const struct process *process, struct site *site)
{
    name_if_reported_late(batch, process, site);
    if (site->location)
        return;
    if (location_find(batch->cache, site->place, site->address))
        give_up(batch, process, site);
    else
        batch->latest_site = MAX(batch->latest_site, site->last);
}

/* ---- Phases. Each returns whether it is over. ---- */

static bool await_maps(struct stack_batch *batch, struct process *process, enum batch_haste haste)
{
    bool lacks_modules = batch->needs_modules && process->native.latest.began < batch->latest_site && process->feed &&
                         process->native.ask && time_now(CLOCK_MONOTONIC) - batch->closed_at < LIMIT_AGENT_WAIT;
    if (lacks_modules)
        native_check(process);
    if (haste < BATCH_NOW && (lacks_modules || (batch->needs_code && !code_refresh_is_over(&batch->refresh, process))))
        return false;
    batch->job = native_job_create();
    for_each_unnamed(batch, process, ask_about);
    native_job_start(batch->job);
    return true;
}

static bool await_symbols(struct stack_batch *batch, const struct process *process, enum batch_haste haste)
{
    if (!native_job_is_done(batch->job) && haste < BATCH_AT_ANY_PRICE)
        return false;
    for_each_unnamed(batch, process, take_answer);
    return true;
}

static bool await_late_code(struct stack_batch *batch, const struct process *process, enum batch_haste haste)
{
    batch->latest_site = 0;
    if (for_each_unnamed(batch, process, look_for_late_code) == 0)
        return true;
    int64_t wait = haste == BATCH_SOON ? LATE_CODE_WAIT_IN_HASTE : LIMIT_LATE_CODE_WAIT;
    if (haste < BATCH_NOW && process->feed && process->code.had_heap && clock_wall_now() - batch->latest_site < wait &&
        time_now(CLOCK_MONOTONIC) - batch->closed_at < wait)
        return false;
    for_each_unnamed(batch, process, give_up);
    return true;
}

bool stack_batch_advance(struct stack_batch *batch, struct process *process, enum batch_haste haste)
{
    if (batch->phase == BATCH_OPEN) {
        batch->phase++;
        batch->closed_at = time_now(CLOCK_MONOTONIC);
        if (batch->needs_code)
            batch->refresh = code_refresh_begin(process, false);
    }
    if (batch->phase == BATCH_AWAITS_MAPS && await_maps(batch, process, haste))
        batch->phase++;
    if (batch->phase == BATCH_AWAITS_SYMBOLS && await_symbols(batch, process, haste))
        batch->phase++;
    if (batch->phase == BATCH_AWAITS_LATE_CODE && await_late_code(batch, process, haste))
        batch->phase++;
    return batch->phase == BATCH_NAMED;
}

uint32_t stack_batch_node(const struct stack_batch *batch, uint32_t index)
{
    struct stack_table *table = batch->cache->table;
    const uint32_t *raw = intern_set_key(&batch->stacks, index);
    size_t count = intern_set_key_size(&batch->stacks, index) / sizeof *raw;
    uint32_t node = raw[0];
    pthread_mutex_lock(&table->lock);
    for (size_t i = 1; i < count; i++) {
        const struct site *site = raw[i] & IS_SITE ? intern_set_value(&batch->sites, raw[i] & ~IS_SITE) : NULL;
        node = stack_table_add_node(table, node, site ? site->location : raw[i]);
    }
    pthread_mutex_unlock(&table->lock);
    return node;
}
