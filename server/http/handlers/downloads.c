/* A session as a file, and as a timeline. */
#include "server/base/limits.h"
#include "server/base/parse.h"
#include "server/exports/formats.h"
#include "server/exports/timeline.h"
#include "server/http/handlers/common.h"
#include "server/http/work.h"

#define DEFAULT_WIDTH 1000

static enum production produce(struct request *request, struct buffer *body)
{
    enum export_progress progress = exporter_step(request->state, body, &request->error);
    return progress == EXPORT_MORE ? PRODUCTION_MORE : progress == EXPORT_DONE ? PRODUCTION_DONE : PRODUCTION_FAILED;
}

static void release_exporter(void *exporter)
{
    WITH_STATE_LOCK;
    exporter_close(exporter);
}

static void reply_exported(struct request *request, const struct export_format *format, struct export_options options)
{
    struct selection selection;
    if (!bind_session(request) || !query_selection(request, &selection))
        return;
    state_lock();
    request->state = exporter_open(format, request->session, &selection, options);
    request->release_state = release_exporter;
    state_unlock();
    AUTO_FREE char *file_name =
        format->extension ? format_string("%s.%s", request->session->id.text, format->extension) : NULL;
    reply_produced(request, format->media_type, file_name, produce);
}

void handle_trace(struct request *request)
{
    const struct export_format *format =
        export_format_named("format", request_query(request, "format"), &request->error);
    const char *color = request_query(request, "color");
    struct export_options options = {0};
    if (!format || (color && !parse_boolean("color", color, &options.color, &request->error)))
        reply_error(request);
    else
        reply_exported(request, format, options);
}

void handle_timeline(struct request *request)
{
    const char *width_text = request_query(request, "width");
    uint64_t width = DEFAULT_WIDTH;
    if (width_text && !parse_count("width", width_text, 1, LIMIT_TIMELINE_WIDTH, &width, &request->error))
        reply_error(request);
    else
        reply_exported(request, &timeline_format, (struct export_options){.width = (unsigned)width});
}
