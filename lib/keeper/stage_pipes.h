/* The pipes between stages, and their drain clocks. */
#ifndef KEEPER_STAGE_PIPES_H
#define KEEPER_STAGE_PIPES_H

#include "keeper/state.h"

/* For WIRE_STAGE_PIPE and WIRE_HOLD. Return 0 or -errno. */
int stage_pipes_add(struct keeper *keeper, struct message *message);
int stage_pipes_hold(struct keeper *keeper, struct message *message);

void stage_pipes_watch(struct keeper *keeper);
void stage_pipes_step(struct keeper *keeper);

/* Whether a process substitution is still running. */
bool stage_pipes_have_substitution(const struct keeper *keeper);

/* Runs the drain clock of a stream whose writer has ended. `*ends_us` starts as CLOCK_NEVER. */
void stage_pipe_drain(struct job *job, struct relay *relay, uint64_t *ends_us, const char *label);

void stage_pipes_close(struct keeper *keeper);

#endif
