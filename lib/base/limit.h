#ifndef BASE_LIMIT_H
#define BASE_LIMIT_H

#include <sys/resource.h>

/* Lets this process open as many files as it may, and returns that number. Children inherit it. */
static inline rlim_t limit_raise_descriptors(void)
{
    struct rlimit limit = {0};

    getrlimit(RLIMIT_NOFILE, &limit);
    return setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0
               ? limit.rlim_max
               : limit.rlim_cur;
}

#endif
