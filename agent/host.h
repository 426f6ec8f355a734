/* Being a good guest in the host process: its errno, signals, cancellation, descriptors and limits. Any thread. */
#ifndef AGENT_HOST_H
#define AGENT_HOST_H

#include <errno.h>
#include <sys/types.h>

#include "proto/atomics.h"
#include "proto/basics.h"

/* In glibc the first use of any other kind of thread-local variable may allocate. In musl it never does. */
#ifdef __GLIBC__
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
#else
#define THREAD_LOCAL _Thread_local
#endif

static inline void restore_errno(const int *saved)
{
    errno = *saved;
}

/* Puts errno back when the enclosing block is left. */
#define PRESERVE_ERRNO __attribute__((unused)) CLEANUP(restore_errno) const int saved_errno = errno

/* For constructors: sets errno from a negative `error`, and returns NULL. */
static inline void *fail_with(int error)
{
    errno = -error;
    return NULL;
}

/*
 * Copies a caller's option struct, which may be older or newer than ours, and may be NULL. -E2BIG: it sets a member
 * that this version does not have.
 */
int options_copy(void *ours, size_t our_size, const void *theirs);

/* Guards all of the agent but the write path and the code table. Signals and cancellation wait while it is held. */
void agent_lock(void);
void agent_unlock(void);

/* How many of the agent's locks the calling thread holds. Under one, the host's malloc may still write events. */
extern THREAD_LOCAL uint32_t locks_held;

/* Moves a descriptor, which may be -1, out of the numbers that the host is likely to use. Returns its number. */
int host_lift_fd(int fd);

/* A descriptor that the host may close behind our back, and whose number it may then use for a file of its own. */
struct owned_fd {
    int number; /* -1: none */
    dev_t device;
    ino_t inode;
};

#define NO_OWNED_FD ((struct owned_fd){.number = -1})

/* Takes the result of a call that opens a descriptor. Returns 0 or a negative errno. */
int owned_fd_adopt(struct owned_fd *owned, int fd);

/* The descriptor if it is still ours, else -1. Safe in a signal handler. */
int owned_fd_get(const struct owned_fd *owned);
void owned_fd_close(struct owned_fd *owned);

/* The size past which a file would bring the host a SIGXFSZ. */
uint64_t host_file_size_limit(void);

/* Reads a small file from /proc or /sys as a string; "" if it cannot. */
void host_read_text(const char *path, char *text, size_t capacity);

/* A /proc of another PID namespace numbers threads in a way that no record does. */
bool host_has_own_proc(void);

/* Sleeps while `*word` is `expected`, at most for `timeout`. The word may be shared with the server. */
void futex_wait(uint32_t *word, uint32_t expected, int64_t timeout);
void futex_wake(uint32_t *word);

#endif
