#include "server/base/log.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "server/base/buffer.h"
#include "server/base/limits.h"
#include "tests/unit/suites.h"

/* Each test is a process of its own, so it may give its standard error away. Returns the end to read. */
static int log_to_pipe(void)
{
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    ck_assert_int_gt(fcntl(ends[0], F_SETPIPE_SZ, 1), 0); /* one page, so that it holds less than the queue */
    ck_assert_int_eq(dup2(ends[1], STDERR_FILENO), STDERR_FILENO);
    log_open();
    return ends[0];
}

static void read_until(int fd, struct buffer *text, const char *end)
{
    while (!strstr(buffer_text(text), end)) {
        ssize_t size = read(fd, buffer_reserve(text, MIB), MIB);
        require(size > 0, "the pipe ended");
        text->length += (size_t)size;
    }
}

static size_t count_of(const char *text, const char *part)
{
    size_t count = 0;
    for (const char *end = text + strlen(text); (text = memmem(text, (size_t)(end - text), part, strlen(part))); text++)
        count++;
    return count;
}

START_TEST(what_a_stalled_reader_misses_is_counted)
{
    int fd = log_to_pipe();
    char members[1000];
    snprintf(members, sizeof members, "\"filler\":\"%0*d\"", 900, 0);
    size_t lines = 2 * (LIMIT_LOG_QUEUE_BYTES + (size_t)fcntl(fd, F_GETPIPE_SZ)) / strlen(members);
    for (size_t i = 0; i < lines; i++)
        log_audit(members);
    log_warning("there is no room for this");

    AUTO_BUFFER text = {0};
    read_until(fd, &text, " were dropped\n");
    char expected[64];
    size_t kept = count_of(text.bytes, " audit: {\"filler\"");
    snprintf(expected, sizeof expected, ": 1 messages and %zu audit lines", lines - kept);
    ck_assert_uint_lt(kept, lines);
    ck_assert_ptr_nonnull(strstr(text.bytes, expected));
}

START_TEST(repeats_do_not_silence_other_messages)
{
    int fd = log_to_pipe();
    for (int i = 1; i <= 300; i++)
        log_warning("number %d", i);
    log_error("another");
    log_verbose("hidden");
    log_flush();
    log_info("the end");

    AUTO_BUFFER text = {0};
    read_until(fd, &text, "the end\n");
    size_t printed = count_of(text.bytes, "warning: number "), total = printed;
    for (const char *at = text.bytes; (at = strstr(at, " (and ")); at++)
        total += strtoul(at + strlen(" (and "), NULL, 10);
    ck_assert_uint_eq(total, 300);
    ck_assert_uint_lt(printed, 300);
    ck_assert_ptr_nonnull(strstr(text.bytes, "warning: number 300"));
    ck_assert_uint_eq(count_of(text.bytes, "error: another\n"), 1);
    ck_assert_uint_eq(count_of(text.bytes, "hidden"), 0);
}

void log_tests(TCase *tests)
{
    tcase_add_test(tests, what_a_stalled_reader_misses_is_counted);
    tcase_add_test(tests, repeats_do_not_silence_other_messages);
}
