/* The last resort against a keeper that does not come back. */
#ifndef KEEPER_WATCHDOG_H
#define KEEPER_WATCHDOG_H

#include "keeper/state.h"

/* Has the kernel kill this keeper if it is still on the job well after `deadline_us`, stuck in a
 * system call or stopped. The supervisor then ends the job's processes. CLOCK_NEVER disarms it. */
void watchdog_set(struct keeper *keeper, uint64_t deadline_us);

#endif
