/* What a list of rules comes to. Views are built from it and verdicts are read from it. */
#ifndef POLICY_RULES_H
#define POLICY_RULES_H

#include "policy/policy.h"

struct policy_reach {
    unsigned access;
    const struct policy_rule *rule;     /* the last that gave or took away, or NULL */
    const struct policy_rule *replaced; /* the private directory that hides the host's, or NULL */
};

/* Sorts the rules, joins repeats, and sets `mounts` and `writable`. Returns 0 or -ENOMEM. */
int policy_rules_settle(struct policy_grants *grants, struct arena *arena);

/* The access to the host's file at canonical `path`. */
struct policy_reach policy_reach(const struct policy_grants *grants, const char *path);

/* Whether a view of these grants keeps the host's network. */
bool policy_shares_network(const struct policy_network *network);

/* The command of that name, or NULL. */
const struct policy_command *policy_command(const struct policy *policy, const char *name);

#endif
