/* The routes about the server itself. */
#include <ctype.h>

#include "config.h"
#include "server/agents/listener.h"
#include "server/base/limit_table.h"
#include "server/http/handlers/common.h"

void handle_health(struct request *request)
{
    reply_constant(request, MEDIA_JSON, "{\"status\":\"ok\"}\n");
}

void handle_server(struct request *request)
{
    struct buffer json = {0};
    json_begin_object(&json, NULL);
    json_string(&json, "version", PACKAGE_VERSION);
    json_string(&json, "socket", agent_listener_path());
    json_string(&json, "role", token_role_name(request->token.role));
    json_begin_object(&json, "memory");
    json_unsigned(&json, "used_bytes", memory_used());
    json_unsigned(&json, "budget_bytes", memory_budget());
    json_end_object(&json);
    json_end_object(&json);
    reply_json(request, MHD_HTTP_OK, &json);
}

static void write_limit(const struct limit_row *row, void *json)
{
    AUTO_FREE char *name = copy_string(row->name);
    for (char *letter = name; *letter; letter++)
        *letter = (char)tolower(*letter);
    json_begin_object(json, NULL);
    json_string(json, "name", name);
    json_string(json, "group", row->group);
    json_string(json, "description", row->what);
    json_unsigned(json, "value", row->value);
    json_string(json, "unit", row->unit);
    json_boolean(json, "follows_budget", row->is_share);
    json_string(json, "option", row->option);
    json_string(json, "beyond", row->beyond);
    json_end_object(json);
}

void handle_limits(struct request *request)
{
    struct buffer json = {0};
    json_begin_object(&json, NULL);
    json_begin_array(&json, "limits");
    limits_visit(write_limit, &json);
    json_end_array(&json);
    json_end_object(&json);
    reply_json(request, MHD_HTTP_OK, &json);
}
