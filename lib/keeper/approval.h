/* The question of an `approve` rule, which a keeper sends to its host. */
#ifndef KEEPER_APPROVAL_H
#define KEEPER_APPROVAL_H

#include "keeper/state.h"
#include "process/launch.h"

/* Returns the socket for question_outcome, -E2BIG for a command that is too long to show whole, or
 * -errno. */
int approval_ask(const struct keeper *keeper, struct arena *arena,
                 const struct launch_request *request, const struct policy_decision *decision);

/* The reason to record, for a result of that call or of question_outcome, or for -ETIMEDOUT. */
const char *approval_reason(struct arena *arena, const struct policy_decision *decision,
                            int outcome);

#endif
