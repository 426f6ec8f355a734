#include <stdio.h>
#include <unistd.h>

#include "server/base/allocate.h"
#include "server/base/files.h"
#include "server/base/limits.h"
#include "server/base/memory_default.h"
#include "server/config/options.h"
#include "server/processes/origin.h"
#include "tests/unit/suites.h"

struct file {
    const char *path, *text;
};

static const struct {
    struct file files[4];
    uint64_t budget; /* 0: as with no cgroup */
} machines[] = {
    {{{"proc/self/cgroup", "0::/\n"}, {"sys/fs/cgroup/memory.max", "268435456\n"}}, 128 * MIB},
    {{{"proc/self/cgroup", "0::/\n"}, {"sys/fs/cgroup/memory.max", "max\n"}}, 0},
    {{{"proc/self/cgroup", "0::/pod/box\n"},
      {"sys/fs/cgroup/pod/box/memory.max", "max\n"},
      {"sys/fs/cgroup/pod/memory.max", "209715200\n"}},
     100 * MIB},
    {{{"proc/self/cgroup", "0::/unit\n"},
      {"sys/fs/cgroup/unit/memory.max", "268435456\n"},
      {"sys/fs/cgroup/unit/memory.high", "134217728\n"}},
     64 * MIB},
    {{{"proc/self/cgroup", "5:cpu:/\n4:memory:/not/mounted\n0::/\n"},
      {"sys/fs/cgroup/memory/memory.limit_in_bytes", "167772160\n"}},
     80 * MIB},
    {{{"proc/self/cgroup", "0::/\n"}, {"sys/fs/cgroup/memory.max", "4096\n"}}, MEMORY_LEAST_BUDGET},
};

static void write_file(const char *root, const struct file *file)
{
    AUTO_FREE char *path = format_string("%s/%s", root, file->path);
    ck_assert(files_make_parents(path, 0700, &(struct error){0}));
    FILE *stream = fopen(path, "we");
    ck_assert_ptr_nonnull(stream);
    fputs(file->text, stream);
    fclose(stream);
}

/* With the folders that it leaves empty. */
static void remove_file(const char *root, const struct file *file)
{
    AUTO_FREE char *path = format_string("%s/%s", root, file->path);
    while (strlen(path) >= strlen(root) && remove(path) == 0)
        *strrchr(path, '/') = '\0';
}

START_TEST(default_budget_is_half_of_the_tightest_cgroup)
{
    char root[] = "/tmp/ringside-test-XXXXXX";
    ck_assert_ptr_nonnull(mkdtemp(root));
    uint64_t unbound = memory_default_budget(root);
    for (const struct file *file = machines[_i].files; file->path; file++)
        write_file(root, file);
    uint64_t budget = memory_default_budget(root);
    for (const struct file *file = machines[_i].files; file->path; file++)
        remove_file(root, file);
    ck_assert_uint_gt(unbound, 128 * MIB);
    ck_assert_uint_eq(budget, machines[_i].budget ? machines[_i].budget : unbound);
}
END_TEST

START_TEST(options_begin_as_the_table_of_limits_says)
{
    struct server_options values = {0};
    for (const struct server_option *option = server_option_table; option->name; option++)
        ck_assert(server_option_parse(option, &(text_list){0}, &values, &(struct error){0}));
    ck_assert_int_eq(values.request_timeout, LIMIT_REQUEST_TIME);
    ck_assert_int_eq(values.keep_exited, LIMIT_EXITED_AGE);
    ck_assert_uint_eq(values.quota, LIMIT_QUOTA);
}
END_TEST

START_TEST(threads_named_in_any_order_are_listed_by_tid_up_to_the_limit)
{
    struct origin *origin = origin_create((struct id){"p1"}, 1, "host", "native");
    for (uint32_t tid = LIMIT_THREAD_NAMES + 1; tid > 0; tid--)
        origin_name_thread(origin, tid, "worker");
    origin_name_thread(origin, 7, "renamed");
    size_t count;
    AUTO_FREE struct thread_name *threads = origin_copy_threads(origin, &count);
    ck_assert_uint_eq(count, LIMIT_THREAD_NAMES);
    for (size_t i = 0; i < count; i++)
        require(threads[i].tid == i + 2, "thread %u stands at %zu", threads[i].tid, i);
    struct thread_name renamed = origin_thread_name(origin, 7), last = origin_thread_name(origin, 1);
    ck_assert_str_eq(renamed.text, "renamed");
    ck_assert_str_eq(last.text, "");
    origin_release(origin);
}
END_TEST

void limits_tests(TCase *tests)
{
    tcase_add_loop_test(tests, default_budget_is_half_of_the_tightest_cgroup, 0, COUNT_OF(machines));
    tcase_add_test(tests, options_begin_as_the_table_of_limits_says);
    tcase_add_test(tests, threads_named_in_any_order_are_listed_by_tid_up_to_the_limit);
}
