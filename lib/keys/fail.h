#ifndef KEYS_FAIL_H
#define KEYS_FAIL_H

#include <execd.h>
#include <stdio.h>
#include <stdlib.h>

static inline _Noreturn void fail(const char *subject, const char *reason)
{
    fprintf(stderr, "agent-sandbox: %s: %s\n", subject, reason);
    exit(EXECD_STATUS_CANNOT_RUN);
}

#endif
