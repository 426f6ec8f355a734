/* What an operator's tools ask: readiness and metrics. */
#include <sys/eventfd.h>
#include <unistd.h>

#include "server/agents/listener.h"
#include "server/http/handlers/common.h"
#include "server/http/server.h"
#include "server/http/work.h"
#include "server/metrics/exposition.h"
#include "server/metrics/host_metrics.h"
#include "server/metrics/server_metrics.h"

/* Enough to take in one more process and one more client. */
#define SPARE_DESCRIPTORS 8

static bool has_spare_descriptors(void)
{
    int spare[SPARE_DESCRIPTORS], count = 0;
    while (count < SPARE_DESCRIPTORS && (spare[count] = eventfd(0, EFD_CLOEXEC)) >= 0)
        count++;
    for (int i = 0; i < count; i++)
        close(spare[i]);
    return count == SPARE_DESCRIPTORS;
}

/* Anybody may read the reason, so it names no path. During a shutdown every route gives 503. */
void handle_readiness(struct request *request)
{
    if (!agent_listener_is_in_place())
        reply_problem(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                      "the agents' socket was removed or replaced, so no process can connect; restart the server");
    else if (!has_spare_descriptors())
        reply_problem(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                      "the server is out of file descriptors; raise its `ulimit -n`");
    else
        handle_health(request);
}

struct scrape {
    struct buffer own; /* empty once it has been sent */
    struct host_metrics *hosts;
};

static void release_scrape(void *state)
{
    struct scrape *scrape = state;
    buffer_free(&scrape->own);
    host_metrics_free(scrape->hosts);
    free(scrape);
}

static enum production produce_metrics(struct request *request, struct buffer *body)
{
    struct scrape *scrape = request->state;
    if (scrape->own.length > 0) {
        buffer_append(body, scrape->own.bytes, scrape->own.length);
        scrape->own.length = 0;
        server_metrics_write_resources(body);
    }
    return host_metrics_write(scrape->hosts, body) ? PRODUCTION_MORE : PRODUCTION_DONE;
}

void handle_metrics(struct request *request)
{
    struct scrape *scrape = allocate_zeroed(sizeof *scrape);
    request->state = scrape;
    request->release_state = release_scrape;
    state_lock();
    scrape->hosts = host_metrics_take();
    server_metrics_write(&scrape->own, (struct http_load){http_server_connections(), requests_open()});
    state_unlock();
    reply_produced(request, MEDIA_METRICS, NULL, produce_metrics);
}
