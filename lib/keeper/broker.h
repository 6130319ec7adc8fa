/* The policy-controlled commands of a job. The keeper starts them itself, so they are the job's. */
#ifndef KEEPER_BROKER_H
#define KEEPER_BROKER_H

#include "keeper/state.h"

/* Takes over a connection from a process under the grants `caller`. Returns 0 or -ENOMEM. */
int broker_accept(struct keeper *keeper, int connection, size_t caller);

void broker_watch(struct keeper *keeper);
void broker_step(struct keeper *keeper);

/* Returns whether `pid` was a command's. */
bool broker_reaped(struct keeper *keeper, pid_t pid, int wait_status);

/* Ends the requests that have not been launched, as SIGTERM would have. */
void broker_cancel_waiting(struct keeper *keeper);

void broker_close(struct keeper *keeper);

#endif
