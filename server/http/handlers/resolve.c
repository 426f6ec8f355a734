/* Resolving one address, or many. */
#include <inttypes.h>
#include <stdio.h>

#include "server/base/limits.h"
#include "server/base/parse.h"
#include "server/http/handlers/common.h"
#include "server/http/handlers/symbol_json.h"

#define LOOKUPS_PER_TURN 4096

struct lookup {
    uint64_t address;
    int64_t time;
    const struct code_range *range;
    bool uncertain;
    bool before_horizon;
};

struct lookups {
    size_t count;
    struct lookup items[];
};

/* With the lock. */
static void look_up(const struct request *request, struct lookup *lookup)
{
    const struct code_map *map = &request->process->code;
    lookup->range = code_map_resolve(map, lookup->address, lookup->time);
    /* A range that is remembered is right at any time, but a block may have had a stub that is forgotten. */
    lookup->before_horizon =
        lookup->time < map->history.horizon && (!lookup->range || lookup->range->kind == RINGSIDE_CODE_BLOCK);
    lookup->uncertain = lookup->before_horizon || code_is_uncertain(request, MAX(lookup->time, map->history.horizon));
}

static void reply_symbol(struct request *request)
{
    WITH_STATE_LOCK;
    struct lookup *lookup = request->state;
    look_up(request, lookup);
    struct buffer json = {0};
    if (!lookup->range) {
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
    symbol_write_resolved(&json, lookup->range, lookup->address);
    json_time(&json, "loaded_at", lookup->range->loaded);
    json_time(&json, "unloaded_at", lookup->range->unloaded == STILL_LOADED ? 0 : lookup->range->unloaded);
    symbol_write_doubts(&json, lookup->uncertain, lookup->before_horizon);
    json_end_object(&json);
    reply_json(request, MHD_HTTP_OK, &json);
}

void handle_symbol(struct request *request)
{
    struct lookup *lookup = request->state = allocate_zeroed(sizeof *lookup);
    if (!parse_address("address", request->parameters[1], &lookup->address, &request->error))
        reply_error(request);
    else if (query_time(request, &lookup->time))
        when_code_is_fresh(request, false, reply_symbol);
}

static void reply_resolved(struct request *request)
{
    struct lookups *lookups = request->state;
    struct code_map *map = &request->process->code;
    state_lock();
    map->pins++;
    for (size_t i = 0; i < lookups->count; i++) {
        look_up(request, &lookups->items[i]);
        if ((i + 1) % LOOKUPS_PER_TURN == 0)
            state_lock_yield();
    }
    state_unlock();

    struct buffer json = {0};
    bool uncertain = false, before_horizon = false;
    json_begin_object(&json, NULL);
    json_begin_array(&json, "symbols");
    for (const struct lookup *lookup = lookups->items; lookup < lookups->items + lookups->count; lookup++) {
        uncertain |= lookup->uncertain;
        before_horizon |= lookup->before_horizon;
        if (!lookup->range) {
            json_null(&json, NULL);
            continue;
        }
        json_begin_object(&json, NULL);
        symbol_write_resolved(&json, lookup->range, lookup->address);
        if (lookup->uncertain)
            symbol_write_doubts(&json, true, lookup->before_horizon);
        json_end_object(&json);
    }
    json_end_array(&json);
    symbol_write_doubts(&json, uncertain, before_horizon);
    json_end_object(&json);
    reply_json(request, MHD_HTTP_OK, &json);
    WITH_STATE_LOCK;
    map->pins--;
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

    struct lookups *lookups = request->state = allocate(sizeof *lookups + (size_t)count * sizeof(struct lookup));
    lookups->count = 0;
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
        when_code_is_fresh(request, false, reply_resolved);
    else
        reply_error(request);
}
