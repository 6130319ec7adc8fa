/* Linked into a second copy of the programs, so that a test can let a minute pass in one of their
 * processes at the moment that it chooses. The signal stays pending, and is the only state. */
#include <signal.h>
#include <time.h>

#include "leap.h"

int __real_clock_gettime(clockid_t clock, struct timespec *now);
int __wrap_clock_gettime(clockid_t clock, struct timespec *now);

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
    int rc = __real_clock_gettime(clock, now);
    sigset_t pending;

    if (clock == CLOCK_MONOTONIC && sigpending(&pending) == 0 && sigismember(&pending, LEAP_SIGNAL))
        now->tv_sec += LEAP_S;
    return rc;
}

__attribute__((constructor)) static void hold_the_signal(void)
{
    sigset_t one;

    sigemptyset(&one);
    sigaddset(&one, LEAP_SIGNAL);
    sigprocmask(SIG_BLOCK, &one, NULL);
}
