#include "server/audit/audit.h"

#include <netdb.h>
#include <stdio.h>

#include "server/base/limits.h"
#include "server/base/log.h"
#include "server/base/loop.h"

static uv_timer_t *second_timer; /* runs from a first refusal until a second later */
static uint64_t refusals;

void audit_begin(struct buffer *json, const char *action, const char *outcome)
{
    json_begin_object(json, NULL);
    json_string(json, "action", action);
    json_string(json, "outcome", outcome);
}

void audit_finish(struct buffer *json)
{
    log_audit(buffer_text(json) + strlen("{"));
    buffer_free(json);
}

void audit_close(void)
{
    if (refusals > LIMIT_AUDIT_REFUSALS) {
        struct buffer json = {0};
        audit_begin(&json, "unlisted", "refused");
        json_unsigned(&json, "count", refusals - LIMIT_AUDIT_REFUSALS);
        audit_finish(&json);
    }
    refusals = 0;
    loop_discard(second_timer);
    second_timer = NULL;
}

static void end_second(uv_timer_t *timer)
{
    (void)timer;
    audit_close();
}

bool audit_begin_refusal(struct buffer *json, const char *action)
{
    if (!second_timer) {
        second_timer = loop_create_timer(NULL);
        loop_start_timer(second_timer, end_second, SECOND);
    }
    if (++refusals > LIMIT_AUDIT_REFUSALS)
        return false;
    audit_begin(json, action, "refused");
    return true;
}

void audit_add_peer(struct buffer *json, int socket, const struct sockaddr *address)
{
    char host[INET6_ADDRSTRLEN + 16], port[8], text[sizeof host + sizeof port + 4] = "unknown";
    struct ucred user;
    socklen_t size = sizeof user;
    if (address && (address->sa_family == AF_INET || address->sa_family == AF_INET6)) {
        size = address->sa_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
        if (getnameinfo(address, size, host, sizeof host, port, sizeof port, NI_NUMERICHOST | NI_NUMERICSERV) == 0)
            snprintf(text, sizeof text, address->sa_family == AF_INET ? "%s:%s" : "[%s]:%s", host, port);
    } else if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &user, &size) == 0) {
        snprintf(text, sizeof text, "uid %u, pid %d", (unsigned)user.uid, (int)user.pid);
    }
    json_string(json, "peer", text);
}
