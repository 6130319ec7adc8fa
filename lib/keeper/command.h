/* The process of one policy-controlled command. */
#ifndef KEEPER_COMMAND_H
#define KEEPER_COMMAND_H

#include "keeper/state.h"
#include "process/launch.h"

/* Starts it in its view, on the request's descriptors, which it may renumber. `pgid` is the group
 * to join, or 0 for one of its own. Returns the pid, or -errno with the failing step in `error`. */
pid_t command_spawn(struct keeper *keeper, const struct launch_request *request,
                    const struct policy_decision *decision, pid_t pgid, struct execd_error *error);

/* Takes a token from the sandbox's bucket and returns 0, or returns when to try again. */
uint64_t command_take_token(const struct keeper *keeper);

#endif
