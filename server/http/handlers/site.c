/* The page, and the routes about the server itself. */
#include "config.h"
#include "server/agents/listener.h"
#include "server/http/embedded.h"
#include "server/http/handlers/common.h"

EMBED_TEXT(page_text, "web/index.html");
EMBED_TEXT(style_text, "web/style.css");
EMBED_TEXT(script_text, "web/dist/app.js");

static void reply_file(struct request *request, const char *media_type, const char *text)
{
    reply_with(request, MHD_HTTP_OK, media_type,
               MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_PERSISTENT));
}

void handle_page(struct request *request)
{
    reply_file(request, "text/html; charset=utf-8", page_text);
    reply_add_header(request, "Content-Security-Policy",
                     "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
                     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'");
    reply_add_header(request, "Referrer-Policy", "no-referrer");
}

void handle_script(struct request *request)
{
    reply_file(request, "text/javascript; charset=utf-8", script_text);
}

void handle_style(struct request *request)
{
    reply_file(request, "text/css; charset=utf-8", style_text);
}

void handle_health(struct request *request)
{
    reply_file(request, MEDIA_JSON, "{\"status\":\"ok\"}\n");
}

void handle_server(struct request *request)
{
    struct buffer json = {0};
    json_begin_object(&json, NULL);
    json_string(&json, "version", PACKAGE_VERSION);
    json_string(&json, "socket", agent_listener_path());
    json_end_object(&json);
    reply_json(request, MHD_HTTP_OK, &json);
}
