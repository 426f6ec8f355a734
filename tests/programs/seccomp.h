/* A seccomp filter against one system call. Classic BPF by its numbers, since musl does not ship the kernel's headers.
 */
#ifndef TESTS_PROGRAMS_SECCOMP_H
#define TESTS_PROGRAMS_SECCOMP_H

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/prctl.h>

#include "proto/basics.h"

#define SECCOMP_DENY (0x00050000 | EPERM)
#define SECCOMP_KILL 0x80000000

static inline bool seccomp_forbid(uint32_t call, uint32_t verdict)
{
    struct {
        uint16_t code;
        uint8_t if_true, if_false;
        uint32_t operand;
    } filter[] = {{0x20, 0, 0, 0}, {0x15, 0, 1, call}, {0x06, 0, 0, verdict}, {0x06, 0, 0, 0x7FFF0000}};
    struct {
        uint16_t length;
        void *filter;
    } program = {COUNT_OF(filter), filter};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, 2, &program) == 0;
}

#endif
