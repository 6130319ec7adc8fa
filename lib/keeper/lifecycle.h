/* The lifetime rules, as a table of states. */
#ifndef KEEPER_LIFECYCLE_H
#define KEEPER_LIFECYCLE_H

#include "keeper/state.h"

/* Takes every transition that is due. The last one sends the result and leaves JOB_NONE. */
void lifecycle_advance(struct keeper *keeper);

/* When a transition may next be due with no event. */
uint64_t lifecycle_next_us(const struct job *job);

#endif
