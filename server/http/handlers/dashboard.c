/* The dashboard's files. */
#include "config.h"
#include "server/http/embedded.h"
#include "server/http/handlers/common.h"

#ifdef WITH_DASHBOARD
EMBED_TEXT(page_text, "web/index.html");
EMBED_TEXT(style_text, "web/dist/style.css");
EMBED_TEXT(script_text, "web/dist/app.js");
#else
static const char *const page_text, *const style_text, *const script_text;
#endif

static void reply_file(struct request *request, const char *media_type, const char *text)
{
    if (text)
        reply_constant(request, media_type, text);
    else
        reply_problem(
            request, MHD_HTTP_NOT_FOUND,
            "this server was built with --disable-web, so it has no dashboard; /openapi.json lists its routes");
}

void handle_page(struct request *request)
{
    reply_file(request, "text/html; charset=utf-8", page_text);
    reply_add_header(request, "Content-Security-Policy",
                     "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
                     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
                     "require-trusted-types-for 'script'; trusted-types 'none'");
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
