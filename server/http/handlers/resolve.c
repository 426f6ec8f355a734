/* Resolving one address, or many. */
#include <inttypes.h>
#include <stdio.h>

#include "server/base/limits.h"
#include "server/base/parse.h"
#include "server/http/admission.h"
#include "server/http/handlers/common.h"
#include "server/http/handlers/symbol_json.h"
#include "server/native/job.h"
#include "server/processes/native_refresh.h"

#define LOOKUPS_PER_TURN 4096
#define WRITE_AHEAD 8
#define ADMITTED_AT_ONCE (1 * MIB)

struct lookup {
    uint64_t address;
    int64_t time;
    const struct code_range *range;
    uint32_t question; /* its number in the native job */
    bool is_native;
    bool uncertain;
    bool before_horizon;
};

struct lookups {
    request_step *reply;
    struct code_map *pinned;
    bool has_misses;
    bool needs_modules; /* a miss lies outside the modules that never go */
    struct native_refresh refresh;
    struct native_job *job;
    size_t count;
    struct lookup items[];
};

static void release_lookups(void *state)
{
    struct lookups *lookups = state;
    native_job_release(lookups->job);
    if (lookups->pinned) {
        WITH_STATE_LOCK;
        lookups->pinned->pins--;
    }
    free(lookups);
}

static struct lookups *create_lookups(struct request *request, size_t capacity, request_step *reply)
{
    struct lookups *lookups = request->state = allocate(sizeof *lookups + capacity * sizeof(struct lookup));
    *lookups = (struct lookups){.reply = reply};
    request->release_state = release_lookups;
    return lookups;
}

/* ---- Generated code first, and then native code for the addresses that are left ---- */

typedef void lookup_step(const struct request *request, struct lookup *lookup);

/* With the lock. */
static void for_each_lookup(const struct request *request, lookup_step *step)
{
    struct lookups *lookups = request->state;
    for (size_t i = 0; i < lookups->count; i++) {
        step(request, &lookups->items[i]);
        if ((i + 1) % LOOKUPS_PER_TURN == 0)
            state_lock_yield();
    }
}

/* In a large map a lookup is little but cache misses, so they are taken many at a time. */
static void prefetch_from(const struct code_map *map, const struct lookups *lookups, size_t first)
{
    uint64_t addresses[SPAN_TREE_PREFETCH_COUNT];
    size_t count = MIN(lookups->count - first, COUNT_OF(addresses));
    for (size_t i = 0; i < count; i++)
        addresses[i] = lookups->items[first + i].address;
    span_tree_prefetch(&map->levels[false], addresses, count);
}

static void look_up_generated(const struct request *request, struct lookup *lookup)
{
    struct lookups *lookups = request->state;
    const struct code_map *map = &request->process->code;
    size_t index = (size_t)(lookup - lookups->items);
    if (index % SPAN_TREE_PREFETCH_COUNT == 0)
        prefetch_from(map, lookups, index);
    lookup->range = code_map_resolve(map, lookup->address, lookup->time);
    lookup->is_native = false;
    /* A range that is remembered is right at any time, but a block may have had a stub that is forgotten. */
    lookup->before_horizon =
        lookup->time < map->history.horizon && (!lookup->range || lookup->range->kind == RINGSIDE_CODE_BLOCK);
    lookup->uncertain = lookup->before_horizon || code_is_uncertain(request, MAX(lookup->time, map->history.horizon));
    if (lookup->range)
        return;
    lookups->has_misses = true;
    lookups->needs_modules = lookups->needs_modules ||
                             !native_map_find(&request->process->native, lookup->address, lookup->time, true).permanent;
}

static void look_up_native(const struct request *request, struct lookup *lookup)
{
    if (lookup->range)
        return;
    struct lookups *lookups = request->state;
    const struct process *process = request->process;
    bool is_current = lookups->needs_modules && native_refresh_succeeded(&lookups->refresh, process);
    struct native_place place = native_map_find(&process->native, lookup->address, lookup->time, is_current);
    lookup->is_native = place.module != NULL;
    if (place.module)
        lookup->question = native_job_add(lookups->job, place.module, lookup->address);
    lookup->uncertain |= place.uncertain;
}

static void reply_too_large(struct request *request)
{
    error_set(&request->error, ERROR_INVALID,
              "addresses: their native symbols take over %zu MiB; ask for fewer at once",
              LIMIT_NATIVE_REPLY_BYTES / MIB);
    reply_error(request);
}

static void wait_for_symbols(struct request *request)
{
    struct lookups *lookups = request->state;
    if (native_job_is_done(lookups->job))
        (native_job_overflowed(lookups->job) ? reply_too_large : lookups->reply)(request);
}

static void wait_for_modules(struct request *request)
{
    struct lookups *lookups = request->state;
    state_lock();
    if (!lookups->needs_modules || native_refresh_is_over(&lookups->refresh, request->process)) {
        lookups->job = native_job_create();
        for_each_lookup(request, look_up_native);
    }
    state_unlock();
    if (lookups->job) {
        native_job_start(lookups->job);
        request->step = wait_for_symbols;
        request->step(request);
    }
}

static void look_up_all(struct request *request)
{
    struct lookups *lookups = request->state;
    state_lock();
    lookups->pinned = &request->process->code;
    lookups->pinned->pins++;
    for_each_lookup(request, look_up_generated);
    if (lookups->has_misses && !lookups->needs_modules)
        lookups->needs_modules = native_map_has_changed_file(&request->process->native);
    if (lookups->needs_modules)
        lookups->refresh = native_refresh_begin(request->process);
    state_unlock();
    request->step = lookups->has_misses ? wait_for_modules : lookups->reply;
    request->step(request);
}

/* ---- Replies ---- */

static void write_found(struct buffer *json, const struct lookups *lookups, const struct lookup *lookup)
{
    if (lookup->range)
        symbol_write_resolved(json, lookup->range, lookup->address);
    else
        symbol_write_native(json, native_job_module(lookups->job, lookup->question),
                            native_job_symbol(lookups->job, lookup->question), lookup->address);
}

static void reply_symbol(struct request *request)
{
    WITH_STATE_LOCK;
    const struct lookups *lookups = request->state;
    const struct lookup *lookup = lookups->items;
    struct buffer json = {0};
    if (!lookup->range && !lookup->is_native) {
        AUTO_FREE char *detail =
            format_string("address: no code is known at 0x%" PRIx64 "%s", lookup->address,
                          lookup->before_horizon ? ", but that time is before the horizon of the process's history"
                          : lookup->uncertain    ? ", but this is uncertain: some changes to the code are missing"
                                                 : "");
        problem_begin(&json, MHD_HTTP_NOT_FOUND, detail);
        symbol_write_doubts(&json, lookup->uncertain, lookup->before_horizon);
        problem_finish(request, MHD_HTTP_NOT_FOUND, &json);
        return;
    }
    json_begin_object(&json, NULL);
    write_found(&json, lookups, lookup);
    if (lookup->range) {
        json_time(&json, "loaded_at", lookup->range->loaded);
        json_time(&json, "unloaded_at", lookup->range->unloaded == STILL_LOADED ? 0 : lookup->range->unloaded);
    }
    symbol_write_doubts(&json, lookup->uncertain, lookup->before_horizon);
    json_end_object(&json);
    reply_json(request, MHD_HTTP_OK, &json);
}

/* One long name may be asked for a million times, so the budget is asked as the reply grows. False: it has replied. */
static bool may_write_on(struct request *request, size_t bytes, size_t native_bytes, size_t *admitted_bytes)
{
    if (native_bytes > LIMIT_NATIVE_REPLY_BYTES) {
        reply_too_large(request);
        return false;
    }
    if (bytes - *admitted_bytes < ADMITTED_AT_ONCE)
        return true;
    *admitted_bytes = bytes;
    return admission_check_reply(request, bytes);
}

static void reply_resolved(struct request *request)
{
    const struct lookups *lookups = request->state;
    AUTO_BUFFER json = {0};
    bool uncertain = false, before_horizon = false;
    size_t native_bytes = 0, admitted_bytes = 0;
    json_begin_object(&json, NULL);
    json_begin_array(&json, "symbols");
    for (const struct lookup *lookup = lookups->items; lookup < lookups->items + lookups->count; lookup++) {
        if (lookups->items + lookups->count - lookup > WRITE_AHEAD && lookup[WRITE_AHEAD].range)
            code_range_prefetch(lookup[WRITE_AHEAD].range);
        uncertain |= lookup->uncertain;
        before_horizon |= lookup->before_horizon;
        if (!lookup->range && !lookup->is_native) {
            json_null(&json, NULL);
            continue;
        }
        size_t length_before = json.length;
        json_begin_object(&json, NULL);
        write_found(&json, lookups, lookup);
        if (lookup->uncertain)
            symbol_write_doubts(&json, true, lookup->before_horizon);
        json_end_object(&json);
        native_bytes += lookup->is_native ? json.length - length_before : 0;
        if (!may_write_on(request, json.length, native_bytes, &admitted_bytes))
            return;
    }
    json_end_array(&json);
    symbol_write_doubts(&json, uncertain, before_horizon);
    json_end_object(&json);
    reply_json(request, MHD_HTTP_OK, &json);
}

/* ---- Requests ---- */

void handle_symbol(struct request *request)
{
    struct lookups *lookups = create_lookups(request, 1, reply_symbol);
    struct lookup *lookup = &lookups->items[lookups->count++];
    if (!parse_address("address", request->parameters[1], &lookup->address, &request->error))
        reply_error(request);
    else if (query_time(request, &lookup->time))
        when_code_is_fresh(request, false, look_up_all);
}

/* The field's name is made only for the error, since there may be a million. */
static bool read_lookup(const cJSON *address, const cJSON *time, size_t index, struct lookup *lookup,
                        struct error *error)
{
    char address_field[32] = "", time_field[32] = "";
    for (int attempt = 0; attempt < 2; attempt++) {
        bool valid = (cJSON_IsString(address) ||
                      json_wrong_type(address_field, address, "a string such as \"0x7f12\"", error)) &&
                     parse_address(address_field, address->valuestring, &lookup->address, error) &&
                     (!time || ((cJSON_IsString(time) || json_wrong_type(time_field, time, "a string", error)) &&
                                parse_time(time_field, time->valuestring, &lookup->time, error)));
        if (valid)
            return true;
        snprintf(address_field, sizeof address_field, "addresses[%zu]", index);
        snprintf(time_field, sizeof time_field, "times[%zu]", index);
    }
    return false;
}

static bool read_lookups(struct request *request, int64_t default_time)
{
    struct error *error = &request->error;
    AUTO_JSON *body = json_parse(&request->body, 2 * LIMIT_RESOLVE_ADDRESSES + 16, error);
    buffer_free(&request->body);
    if (!body || !json_check_object(NULL, body, (const char *const[]){"addresses", "times", NULL}, error))
        return false;
    const cJSON *addresses = json_member(body, "addresses"), *times = json_member(body, "times");
    if (!cJSON_IsArray(addresses))
        return json_wrong_type("addresses", addresses, "an array", error);
    int count = cJSON_GetArraySize(addresses);
    if (count > LIMIT_RESOLVE_ADDRESSES)
        return fail(error, ERROR_INVALID, "addresses: there are more than %d", LIMIT_RESOLVE_ADDRESSES);
    if (times && (!cJSON_IsArray(times) || cJSON_GetArraySize(times) != count))
        return fail(error, ERROR_INVALID, "times: expected an array with one time for each address");

    struct lookups *lookups = create_lookups(request, (size_t)count, reply_resolved);
    const cJSON *address, *time = times ? times->child : NULL;
    cJSON_ArrayForEach (address, addresses) {
        struct lookup *lookup = &lookups->items[lookups->count];
        lookup->time = default_time;
        if (!read_lookup(address, time, lookups->count++, lookup, error))
            return false;
        time = time ? time->next : NULL;
    }
    return true;
}

void handle_resolve(struct request *request)
{
    int64_t time;
    if (!query_time(request, &time))
        return;
    if (read_lookups(request, time))
        when_code_is_fresh(request, false, look_up_all);
    else
        reply_error(request);
}
