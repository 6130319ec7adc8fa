/* The pipes between stages, and their drain clocks. */
#ifndef KEEPER_BRIDGE_H
#define KEEPER_BRIDGE_H

#include "keeper/state.h"

/* For WIRE_BRIDGE and WIRE_HOLD. Return 0 or -errno. */
int bridges_add(struct keeper *keeper, struct message *message);
int bridges_hold(struct keeper *keeper, struct message *message);

void bridges_watch(struct keeper *keeper);
void bridges_step(struct keeper *keeper);

/* Whether a process substitution is still running. */
bool bridges_have_substitution(const struct keeper *keeper);

/* Runs the drain clock of a stream whose writer has ended. `*ends_us` starts as CLOCK_NEVER. */
void bridge_drain(struct job *job, struct relay *relay, uint64_t *ends_us, const char *label);

void bridges_close(struct keeper *keeper);

#endif
