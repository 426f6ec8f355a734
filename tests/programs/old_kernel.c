/* Preloaded into a host: perf_event_open refuses to count lost samples, as it does before Linux 6.0. */
#define _GNU_SOURCE 1
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <sys/syscall.h>

#define FIRST_UNKNOWN_FORMAT (PERF_FORMAT_GROUP << 1)

static long (*real_syscall)(long number, ...);

/* At load, since the agent makes system calls in signal handlers too. */
__attribute__((constructor)) static void find_real_syscall(void)
{
    *(void **)&real_syscall = dlsym(RTLD_NEXT, "syscall");
}

long syscall(long number, ...)
{
    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    if (number == SYS_perf_event_open && ((struct perf_event_attr *)words[0])->read_format >= FIRST_UNKNOWN_FORMAT) {
        errno = EINVAL;
        return -1;
    }
    if (!real_syscall)
        find_real_syscall();
    return real_syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
