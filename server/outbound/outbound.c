#include "server/outbound/outbound.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>

#include "config.h"
#include "server/base/limits.h"
#include "server/base/loop.h"
#include "server/json/writer.h"
#include "server/outbound/address.h"

#define FIRST_PAUSE (250 * MILLISECOND)
#define LONGEST_PAUSE (30 * SECOND)

struct post {
    STAILQ_ENTRY(post) link;
    char *url;
    struct curl_slist *headers;
    struct buffer body;
    uint64_t items;
    int64_t deadline; /* CLOCK_MONOTONIC; no retry begins after it */
};

struct outbound {
    LIST_ENTRY(outbound) link;
    struct outbound_address address;
    int64_t timeout;
    int64_t retry_for;
    bool retry_server_errors;
    void (*read_reply)(struct outbound_reply *reply);

    STAILQ_HEAD(, post) posts;
    struct outbound_status status;
    size_t cancelled_posts; /* at the head of the queue */
    bool closed;

    /* The sending thread's. */
    CURL *attempt; /* at the first post, or NULL */
    struct buffer reply;
    int64_t pause;
    int64_t not_before;
};

/* On the list and all that is in it. It is not held while libcurl works. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, outbound) targets;
static size_t all_queued_bytes;
static uint64_t all_dropped;
static CURLM *transfers; /* NULL until the thread is started */
static pthread_t sender;
static int64_t shutdown_deadline;

static void note_error(struct outbound *target, const char *cause, const char *more)
{
    snprintf(target->status.last_error, sizeof target->status.last_error, "%s%s%s", cause, more[0] ? ": " : "", more);
    target->status.last_error_at = time_now(CLOCK_REALTIME);
}

static void free_post(struct post *post)
{
    free(post->url);
    curl_slist_free_all(post->headers);
    buffer_free(&post->body);
    free(post);
}

static void remove_first_post(struct outbound *target, uint64_t *count)
{
    struct post *post = STAILQ_FIRST(&target->posts);
    STAILQ_REMOVE_HEAD(&target->posts, link);
    *count += post->items;
    all_dropped += count == &target->status.dropped ? post->items : 0;
    target->status.queued -= post->items;
    target->status.queued_bytes -= post->body.length;
    all_queued_bytes -= post->body.length;
    target->status.queued_posts--;
    target->cancelled_posts -= target->cancelled_posts > 0;
    free_post(post);
    loop_announce_change();
}

/* ---- The sending thread ---- */

static size_t on_reply_bytes(char *bytes, size_t one, size_t size, void *context)
{
    (void)one;
    struct buffer *reply = context;
    buffer_append(reply, bytes, MIN(size, LIMIT_OUTBOUND_REPLY_BYTES - reply->length));
    return size;
}

static void begin_attempt(struct outbound *target, struct post *post)
{
    CURL *curl;
    while (!(curl = target->attempt = curl_easy_init()))
        allocate_draw_on_reserve();
    curl_easy_setopt(curl, CURLOPT_PRIVATE, target);
    curl_easy_setopt(curl, CURLOPT_URL, post->url);
    curl_easy_setopt(curl, CURLOPT_NOPROXY, target->address.on_loopback ? "*" : NULL);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "ringside/" PACKAGE_VERSION);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, post->headers);
    curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "gzip");
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)post->body.length);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, buffer_text(&post->body));
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)MAX(target->timeout / MILLISECOND, 1));
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_reply_bytes);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &target->reply);
    curl_multi_add_handle(transfers, curl);
}

/* Without the lock: libcurl may wait here for a name to be resolved. */
static void end_attempt(struct outbound *target)
{
    pthread_mutex_unlock(&lock);
    curl_multi_remove_handle(transfers, target->attempt);
    curl_easy_cleanup(target->attempt);
    target->attempt = NULL;
    buffer_free(&target->reply);
    pthread_mutex_lock(&lock);
}

/* The pause belongs to the target, so that the next post does not hurry a target that has asked for time. */
static void retry_or_drop(struct outbound *target, int64_t asked_pause)
{
    int64_t now = time_now(CLOCK_MONOTONIC);
    target->pause = MIN(MAX(2 * target->pause, FIRST_PAUSE), LONGEST_PAUSE);
    int64_t jitter = now / MICROSECOND * 7919 % (target->pause / 2);
    target->not_before = now + MAX(asked_pause, target->pause - jitter);
    if (shutdown_deadline || target->not_before > STAILQ_FIRST(&target->posts)->deadline)
        remove_first_post(target, &target->status.dropped);
    else
        target->status.retries++;
}

static void conclude(struct outbound *target, CURLcode result)
{
    struct outbound_reply reply = {.body = &target->reply};
    curl_off_t retry_after = 0;
    curl_easy_getinfo(target->attempt, CURLINFO_RESPONSE_CODE, &reply.status);
    curl_easy_getinfo(target->attempt, CURLINFO_CONTENT_TYPE, &reply.media_type);
    curl_easy_getinfo(target->attempt, CURLINFO_RETRY_AFTER, &retry_after);
    bool answered = reply.status >= 200, taken = answered && reply.status < 300;
    outbound_address_redact(&target->address, &target->reply);
    if (answered && target->read_reply)
        target->read_reply(&reply);
    else if (!taken)
        snprintf(reply.message, sizeof reply.message, "%s", buffer_text(&target->reply));
    end_attempt(target);

    AUTO_FREE char *cause = format_string("it answered with status %ld", reply.status);
    if (!taken || reply.rejected > 0 || reply.message[0])
        note_error(target, answered ? cause : curl_easy_strerror(result), reply.message);
    if (!answered || reply.status == 429 || (reply.status >= 502 && reply.status <= 504) ||
        (target->retry_server_errors && (reply.status == 408 || reply.status >= 500))) {
        retry_or_drop(target, MIN(MAX(retry_after, 0), LIMIT_OUTBOUND_RETRY / SECOND) * SECOND);
        return;
    }
    struct post *post = STAILQ_FIRST(&target->posts);
    uint64_t rejected = taken ? MIN(reply.rejected, post->items) : 0;
    target->pause = 0;
    remove_first_post(target, taken ? &target->status.sent : &target->status.dropped);
    target->status.sent -= rejected;
    target->status.rejected += rejected;
}

/* Drops what cannot be sent any more, and begins what is due. Returns when to look again. */
static int64_t tend(struct outbound *target, int64_t now)
{
    if (shutdown_deadline && (now >= shutdown_deadline || target->not_before > now))
        target->cancelled_posts = target->status.queued_posts;
    if (target->attempt && target->cancelled_posts > 0)
        end_attempt(target);
    if (target->attempt)
        return INT64_MAX;
    struct post *post;
    while ((post = STAILQ_FIRST(&target->posts)) &&
           (target->cancelled_posts > 0 || post->deadline < target->not_before))
        remove_first_post(target, &target->status.dropped);
    if (post && now < target->not_before)
        return target->not_before;
    if (post)
        begin_attempt(target, post);
    return INT64_MAX;
}

static void free_target(struct outbound *target)
{
    outbound_address_free(&target->address);
    free(target);
}

/* False when the thread is to end. */
static bool tend_all(int *wait_ms)
{
    pthread_mutex_lock(&lock);
    for (CURLMsg *message; (message = curl_multi_info_read(transfers, &(int){0}));) {
        char *target;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &target);
        conclude((struct outbound *)(void *)target, message->data.result);
    }
    int64_t now = time_now(CLOCK_MONOTONIC), next = shutdown_deadline ? shutdown_deadline : INT64_MAX;
    for (struct outbound *target = LIST_FIRST(&targets), *following; target; target = following) {
        int64_t due = tend(target, now);
        next = MIN(next, due);
        following = LIST_NEXT(target, link);
        if (target->closed && STAILQ_EMPTY(&target->posts)) {
            LIST_REMOVE(target, link);
            free_target(target);
        }
    }
    bool goes_on = !shutdown_deadline || (!LIST_EMPTY(&targets) && now < shutdown_deadline);
    pthread_mutex_unlock(&lock);
    *wait_ms = (int)MIN(MAX(next - now, 0) / MILLISECOND + 1, INT_MAX);
    return goes_on;
}

static void *send_all(void *unused)
{
    (void)unused;
    pthread_setname_np(pthread_self(), "outbound");
    for (int wait_ms; tend_all(&wait_ms);) {
        curl_multi_poll(transfers, NULL, 0, wait_ms, NULL);
        curl_multi_perform(transfers, &(int){0});
    }
    return NULL;
}

/* ---- Other threads ---- */

static bool start_sender(struct error *error)
{
    if (transfers)
        return true;
    transfers = curl_multi_init();
    if (transfers && pthread_create(&sender, NULL, send_all, NULL) == 0)
        return true;
    curl_multi_cleanup(transfers);
    transfers = NULL;
    return fail(error, ERROR_SYSTEM, "cannot start the thread that sends requests");
}

struct outbound *outbound_open(const struct outbound_options *options, struct error *error)
{
    struct outbound *target = allocate_zeroed(sizeof *target);
    target->timeout = options->timeout ? options->timeout : LIMIT_OUTBOUND_ATTEMPT;
    target->retry_for = options->retry_for ? options->retry_for : LIMIT_OUTBOUND_RETRY;
    target->retry_server_errors = options->retry_server_errors;
    target->read_reply = options->read_reply;
    STAILQ_INIT(&target->posts);
    bool valid = outbound_address_parse(&target->address, options, error);
    pthread_mutex_lock(&lock);
    valid = valid && start_sender(error);
    if (valid)
        LIST_INSERT_HEAD(&targets, target, link);
    pthread_mutex_unlock(&lock);
    if (valid)
        return target;
    free_target(target);
    return NULL;
}

static void unlock_and_wake(void)
{
    if (transfers)
        curl_multi_wakeup(transfers);
    pthread_mutex_unlock(&lock);
}

bool outbound_post(struct outbound *target, const struct outbound_post *given)
{
    struct post *post = allocate(sizeof *post);
    *post = (struct post){
        .url = outbound_address_url(&target->address, given),
        .headers = outbound_address_headers(&target->address, given),
        .body = *given->body,
        .items = MAX(given->items, 1),
        .deadline = time_now(CLOCK_MONOTONIC) + target->retry_for,
    };
    *given->body = (struct buffer){0};

    pthread_mutex_lock(&lock);
    bool fits = target->status.queued_posts < LIMIT_OUTBOUND_POSTS &&
                target->status.queued_bytes + post->body.length <= LIMIT_OUTBOUND_QUEUE_BYTES &&
                all_queued_bytes + post->body.length <= LIMIT_OUTBOUND_BYTES && memory_may_grow(all_queued_bytes);
    if (fits) {
        STAILQ_INSERT_TAIL(&target->posts, post, link);
        target->status.queued_posts++;
        target->status.queued += post->items;
        target->status.queued_bytes += post->body.length;
        all_queued_bytes += post->body.length;
    } else {
        target->status.dropped += post->items;
        all_dropped += post->items;
        note_error(target, "the queue is full", "");
        free_post(post);
    }
    unlock_and_wake();
    return fits;
}

struct outbound_status outbound_status(struct outbound *target)
{
    pthread_mutex_lock(&lock);
    struct outbound_status status = target->status;
    pthread_mutex_unlock(&lock);
    return status;
}

struct outbound_totals outbound_totals(void)
{
    pthread_mutex_lock(&lock);
    struct outbound_totals totals = {all_dropped, all_queued_bytes};
    pthread_mutex_unlock(&lock);
    return totals;
}

void outbound_write(struct buffer *json, struct outbound *target)
{
    struct outbound_status status = outbound_status(target);
    json_string(json, "url", target->address.shown);
    json_begin_array(json, "headers");
    for (const struct curl_slist *line = target->address.headers; line; line = line->next) {
        AUTO_FREE char *name = format_string("%.*s", (int)strcspn(line->data, ":"), line->data);
        json_string(json, NULL, name);
    }
    json_end_array(json);
    json_unsigned(json, "queued", status.queued);
    json_unsigned(json, "sent", status.sent);
    json_unsigned(json, "rejected", status.rejected);
    json_unsigned(json, "dropped", status.dropped);
    json_unsigned(json, "retries", status.retries);
    json_string(json, "last_error", status.last_error_at ? status.last_error : NULL);
    json_time(json, "last_error_at", status.last_error_at);
}

void outbound_cancel(struct outbound *target)
{
    pthread_mutex_lock(&lock);
    target->cancelled_posts = target->status.queued_posts;
    unlock_and_wake();
}

void outbound_close(struct outbound *target)
{
    if (!target)
        return;
    pthread_mutex_lock(&lock);
    target->closed = true;
    unlock_and_wake();
}

void outbound_shut_down(void)
{
    pthread_mutex_lock(&lock);
    bool started = transfers != NULL;
    shutdown_deadline = time_now(CLOCK_MONOTONIC) + LIMIT_SHUTDOWN_WAIT;
    unlock_and_wake();
    if (!started)
        return;
    pthread_join(sender, NULL);
    pthread_mutex_lock(&lock);
    curl_multi_cleanup(transfers);
    transfers = NULL;
    pthread_mutex_unlock(&lock);
}
