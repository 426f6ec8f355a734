/* The calls that record a compilation: each appends parts to its handle's lane, and publishes them. */
#include "agent/host.h"
#include "agent/recorder/membership.h"
#include "proto/compilation.h"

/* ---- The lane ---- */

static uint32_t holder_of(const struct ringside_compilation *handle)
{
    return (uint32_t)(handle->lane - handle->membership->spool->lanes) + 1;
}

static bool claim_lane(struct ringside_compilation *handle)
{
    struct spool *spool = handle->membership->spool;
    for (uint32_t i = 0; i < SPOOL_LANES; i++) {
        uint32_t member = load_relaxed(&spool->lanes[i].member);
        if (member || !compare_exchange(&spool->lanes[i].member, &member, handle->membership->number))
            continue;
        for (uint32_t used = 0; used <= i && !compare_exchange(&spool->lanes_used, &used, i + 1);)
            continue;
        handle->lane = &spool->lanes[i];
        handle->at = handle->end = NULL;
        handle->spare_chunks = 0;
        handle->written = 0;
        return true;
    }
    return false;
}

/* Links lie in shared memory, so they are bounded each time that they are read. */
static uint32_t follow(const struct ringside_compilation *handle, const uint32_t *link)
{
    uint32_t chunk = load_relaxed(link);
    return chunk < handle->membership->chunk_count ? chunk : 0;
}

static uint32_t *next_link(const struct ringside_compilation *handle)
{
    return handle->at ? &handle->membership->spool->links[handle->chunk] : &handle->lane->first_chunk;
}

/* Takes all that are needed or none, and the lowest first, since their pages are the likeliest to be mapped. */
static bool take_chunks(struct ringside_compilation *handle, uint32_t count)
{
    struct spool *spool = handle->membership->spool;
    uint32_t *first_link = next_link(handle), taken = 0;
    for (uint32_t i = 0; i < handle->spare_chunks; i++)
        first_link = &spool->links[follow(handle, first_link)];

    uint32_t *link = first_link;
    for (uint32_t chunk = 0; chunk < handle->membership->chunk_count && taken < count; chunk++) {
        uint32_t holder = load_relaxed(&spool->holders[chunk]);
        if (holder || !compare_exchange(&spool->holders[chunk], &holder, holder_of(handle)))
            continue;
        store_relaxed(link, chunk);
        link = &spool->links[chunk];
        taken++;
    }
    if (taken == count) {
        handle->spare_chunks += count;
        return true;
    }
    for (uint32_t chunk = follow(handle, first_link), next; taken > 0; taken--, chunk = next) {
        next = follow(handle, &spool->links[chunk]);
        store_release(&spool->holders[chunk], 0);
    }
    return false;
}

static size_t room_in_chunk(const struct ringside_compilation *handle)
{
    return (uintptr_t)handle->end - (uintptr_t)handle->at;
}

static bool make_room(struct ringside_compilation *handle, size_t size)
{
    size_t room = room_in_chunk(handle) + handle->spare_chunks * SPOOL_CHUNK_BYTES;
    return size <= room || take_chunks(handle, (uint32_t)((size - room - 1) / SPOOL_CHUNK_BYTES + 1));
}

/* There is room. */
static void copy_across_chunks(struct ringside_compilation *handle, const uint8_t *bytes, size_t size)
{
    for (size_t step; size > 0; bytes += step, size -= step) {
        if (handle->at == handle->end) {
            handle->chunk = follow(handle, next_link(handle));
            handle->spare_chunks--;
            handle->at = handle->membership->spool->chunks[handle->chunk];
            handle->end = handle->at + SPOOL_CHUNK_BYTES;
            /* A fault on reading maps the pages around it too, where one on writing maps only its own. */
            (void)*(volatile uint8_t *)handle->at;
        }
        step = MIN(size, room_in_chunk(handle));
        handle->at = put_bytes(handle->at, bytes, step);
    }
}

/* Pairs with the acquire in the collector: it never sees a length before its bytes and their links. */
static void publish(struct ringside_compilation *handle, size_t size)
{
    handle->written += size;
    store_release(&handle->lane->published, handle->written);
}

/* Every part leaves room for this one. */
static void discard(struct ringside_compilation *handle)
{
    if (handle->written == handle->began_at)
        return;
    uint8_t part[PART_HEAD_BYTES];
    part_put_head(part, PART_DISCARD, 0);
    copy_across_chunks(handle, part, sizeof part);
    publish(handle, sizeof part);
}

static void drop(struct ringside_compilation *handle, int error)
{
    handle->error = error;
    fetch_add(&handle->membership->spool->dropped, 1);
    if (handle->lane)
        discard(handle);
}

/* ---- Parts ---- */

static uint8_t *reserve_slowly(struct ringside_compilation *handle, uint64_t size)
{
    PRESERVE_ERRNO;
    uint8_t *staging = NULL;
    if (size == PART_INVALID)
        drop(handle, -EINVAL);
    else if (handle->written - handle->began_at + size > RINGSIDE_MAX_COMPILATION)
        drop(handle, -EMSGSIZE);
    else if (!(staging = malloc(size)))
        drop(handle, -ENOMEM);
    else if (!make_room(handle, size + PART_HEAD_BYTES))
        drop(handle, -ENOBUFS);
    if (!handle->error)
        return staging;
    free(staging);
    return NULL;
}

/* Where to build parts: in the lane if they fit its chunk, else aside. NULL if the compilation is dropped. */
static uint8_t *reserve(struct ringside_compilation *handle, uint64_t size)
{
    if (handle->error)
        return NULL;
    bool fits = size < SPOOL_CHUNK_BYTES && size + PART_HEAD_BYTES <= room_in_chunk(handle) &&
                handle->written - handle->began_at + size <= RINGSIDE_MAX_COMPILATION;
    return likely(fits) ? handle->at : reserve_slowly(handle, size);
}

static void commit(struct ringside_compilation *handle, uint8_t *start, uint8_t *end)
{
    size_t size = (size_t)(end - start);
    if (likely(start == handle->at)) {
        handle->at = end;
    } else {
        PRESERVE_ERRNO;
        copy_across_chunks(handle, start, size);
        free(start);
    }
    publish(handle, size);
}

static bool is_live(const struct ringside_compilation *handle)
{
    return handle && handle->membership;
}

/* The caller's own struct if it is of this version, else a copy; NULL if it cannot be understood. */
static const void *adapt(void *copy, size_t size, const void *given)
{
    if (likely(given && *(const size_t *)given == size))
        return given;
    return given && options_copy(copy, size, given) == 0 ? copy : NULL;
}

/* ---- The API ---- */

struct ringside_compilation *ringside_compilation_begin(const struct ringside_compilation_input *input)
{
    int error;
    struct ringside_compilation *handle = membership_take_handle(&error);
    if (!handle)
        return fail_with(error);
    handle->error = 0;
    if (!handle->lane && !claim_lane(handle))
        drop(handle, -ENOBUFS);
    handle->began_at = handle->written;

    struct ringside_compilation_input copy;
    input = adapt(&copy, sizeof copy, input);
    uint8_t *at = reserve(handle, input ? part_input_size(input) : PART_INVALID);
    if (at) {
        commit(handle, at, part_input_put(at, input));
        return handle;
    }
    error = handle->error;
    membership_return_handle(handle);
    return fail_with(error);
}

int ringside_compilation_query(struct ringside_compilation *compilation, const char *name, const void *key,
                               size_t key_size, const void *answer, size_t answer_size)
{
    if (!is_live(compilation))
        return 0;
    uint8_t *at = reserve(compilation, part_query_size(name, key, key_size, answer, answer_size));
    if (at)
        commit(compilation, at, part_query_put(at, name, key, key_size, answer, answer_size));
    return compilation->error;
}

int ringside_compilation_file(struct ringside_compilation *compilation, const char *path, const void *contents,
                              size_t size)
{
    if (!is_live(compilation))
        return 0;
    size = contents ? size : 0;
    uint8_t *at = reserve(compilation, part_named_size(path, contents, size));
    if (at)
        commit(compilation, at,
               part_named_put(at, contents ? PART_FILE_CONTENTS : PART_ABSENT_FILE, path, contents, size));
    return compilation->error;
}

int ringside_compilation_end(struct ringside_compilation *compilation, const struct ringside_compilation_result *result)
{
    if (!is_live(compilation))
        return 0;
    struct ringside_compilation_result copy;
    result = adapt(&copy, sizeof copy, result);
    uint8_t *at = reserve(compilation, result ? part_result_size(result) : PART_INVALID);
    if (at)
        commit(compilation, at, part_result_put(at, result));
    int error = compilation->error;
    membership_return_handle(compilation);
    return error;
}

void ringside_compilation_cancel(struct ringside_compilation *compilation)
{
    if (!is_live(compilation))
        return;
    if (!compilation->error)
        discard(compilation);
    membership_return_handle(compilation);
}
