/* How a process learns that it belongs to a confined job: the jobs' seccomp filter answers a prctl
 * that the kernel does not have with an error that the kernel does not have. No process can shed
 * the filter, or put it on another. */
#ifndef SANDBOX_MARK_H
#define SANDBOX_MARK_H

#include <errno.h>
#include <stdbool.h>
#include <sys/prctl.h>

enum {
    MARK_OPTION = 0x65786364,
    MARK_ERRNO = 3001,
};

static inline bool mark_is_in_job(void)
{
    return prctl(MARK_OPTION, 0UL, 0UL, 0UL, 0UL) < 0 && errno == MARK_ERRNO;
}

#endif
