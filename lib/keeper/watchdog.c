#include "keeper/watchdog.h"

#include <signal.h>
#include <time.h>

#include "base/clock.h"

enum {
    WATCHDOG_MARGIN_S = 6
};

void watchdog_set(struct keeper *keeper, uint64_t deadline_us)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    time_t at_s =
        deadline_us == CLOCK_NEVER ? 0 : (time_t)(deadline_us / 1000000 + WATCHDOG_MARGIN_S + 1);

    if (at_s == keeper->watchdog_s)
        return;
    if (!keeper->has_watchdog)
        keeper->has_watchdog = timer_create(CLOCK_MONOTONIC, &event, &keeper->watchdog) == 0;
    if (keeper->has_watchdog &&
        timer_settime(keeper->watchdog, TIMER_ABSTIME,
                      &(struct itimerspec){.it_value.tv_sec = at_s}, NULL) == 0)
        keeper->watchdog_s = at_s;
}
