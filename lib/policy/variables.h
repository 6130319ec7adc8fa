/* Which variables reach a job, and a policy-controlled command. */
#ifndef POLICY_VARIABLES_H
#define POLICY_VARIABLES_H

#include "policy/list.h"
#include "policy/policy.h"

/* What passes where a profile has no allow_vars. */
extern const char *const variables_usual[];

/* Patterns. These describe the user's session, and would mislead a job that was given them. */
extern const char *const variables_of_session[];

/* Whether a NAME or NAME=VALUE is the daemon's address, which no job may have. */
bool variables_is_reserved(const char *entry);

const char *variables_name(struct arena *arena, const char *entry);

/* Sets what programs need in order to use these network grants. */
void variables_set_network(struct arena *arena, struct list *entries,
                           const struct policy_network *network);

/* A command's environment, from its caller's. */
const char *const *variables_for_command(struct arena *arena, const struct policy_launch *launch,
                                         const struct policy_network *callers,
                                         const char *const *envp);

/* The host's environment, as a policy is loaded from it. */
const char *const *variables_all(void);
const char *variables_get(const char *name);

/* Has those two give `environment` in this thread, or with NULL the process's own again. */
void variables_assume(const char *const *environment);

#endif
