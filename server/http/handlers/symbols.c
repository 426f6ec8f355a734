/* Listing generated code, a page at a time. */
#include <inttypes.h>

#include "server/base/limits.h"
#include "server/base/parse.h"
#include "server/http/handlers/common.h"
#include "server/http/handlers/symbol_json.h"
#include "server/symbols/code_snapshot.h"

#define DEFAULT_PAGE 10000

/* Marks a page that ended with a block, whose first stub may start at the same address. */
#define BEFORE_STUBS ".block"

static void reply_page(struct request *request)
{
    const struct code_query *query = request->state;
    struct code_snapshot snapshot;
    state_lock();
    bool uncertain = code_is_uncertain(request, query->time);
    bool before_horizon = query->time < request->process->code.history.horizon;
    code_snapshot_take(&snapshot, &request->process->code, query);
    state_unlock();

    struct buffer json = {0};
    const struct code_range *range = NULL;
    json_begin_object(&json, NULL);
    json_begin_array(&json, "symbols");
    for (size_t i = 0; i < snapshot.ranges.count; i++) {
        json_begin_object(&json, NULL);
        symbol_write_range(&json, range = snapshot.ranges.items[i]);
        json_end_object(&json);
    }
    json_end_array(&json);
    AUTO_FREE char *next = snapshot.has_more && range
                               ? format_string("0x%" PRIx64 "%s", range->span.start,
                                               range->kind == RINGSIDE_CODE_BLOCK ? BEFORE_STUBS : "")
                               : NULL;
    json_string(&json, "next", next);
    symbol_write_doubts(&json, uncertain, before_horizon);
    json_end_object(&json);
    reply_json(request, MHD_HTTP_OK, &json);
    WITH_STATE_LOCK;
    code_snapshot_release(&snapshot);
}

static bool parse_page_cursor(const char *text, struct code_position *from, struct error *error)
{
    size_t length = strcspn(text, ".");
    from->stub = strcmp(text + length, BEFORE_STUBS) == 0;
    AUTO_FREE char *address = format_string("%.*s", from->stub ? (int)length : 64, text);
    if (!parse_address("after", address, &from->start, error))
        return false;
    from->start += !from->stub && from->start < UINT64_MAX;
    return true;
}

void handle_symbols(struct request *request)
{
    const char *follow_text = request_query(request, "follow"), *limit_text = request_query(request, "limit");
    const char *after = request_query(request, "after");
    struct code_query *query = request->state = allocate_zeroed(sizeof *query);
    uint64_t limit = DEFAULT_PAGE;
    bool follow = false;
    if ((follow_text && !parse_boolean("follow", follow_text, &follow, &request->error)) ||
        (limit_text && !parse_count("limit", limit_text, 1, LIMIT_SYMBOL_PAGE, &limit, &request->error)) ||
        (after && !parse_page_cursor(after, &query->from, &request->error))) {
        reply_error(request);
        return;
    }
    query->limit = limit;
    query->with_stubs = true;
    if (follow || request->wants_websocket)
        handle_symbol_stream(request);
    else if (query_time(request, &query->time) && query_stubs(request, &query->with_stubs))
        when_code_is_fresh(request, false, reply_page);
}
