/* A job's start, and the events that bear on it. What follows from them is in lifecycle.h. */
#ifndef KEEPER_JOB_H
#define KEEPER_JOB_H

#include "keeper/state.h"

/* For WIRE_START, whose body is in the job's arena. A failure becomes the job's result. */
void job_start(struct keeper *keeper, struct message *message);

/* Reaps children, and learns whether any is left. */
void job_reap(struct keeper *keeper);

/* Tells the host that the job has started. The shell must not have been reaped. */
void job_announce(struct keeper *keeper);

void job_signal(struct keeper *keeper, int signal);

/* The same for a signal from the host, which also ends a job that has only output left. */
void job_relay_signal(struct keeper *keeper, int signal);

void job_cancel(struct keeper *keeper, uint64_t grace_ms);

/* One round of SIGKILL. */
void job_kill(struct keeper *keeper);

#endif
