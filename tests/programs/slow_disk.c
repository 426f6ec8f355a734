/* Preloaded into a server: its writes to files wait for as long as the file that SLOW_DISK names exists. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
    for (const char *path = getenv("SLOW_DISK"); path && access(path, F_OK) == 0;)
        usleep(2000);
    return syscall(SYS_pwrite64, fd, buf, n, offset);
}
