/* The overlays behind the POLICY_STORE rules. They are mounted in the stage, once, and each view of
 * the floor shows their parts. */
#ifndef SANDBOX_STORES_H
#define SANDBOX_STORES_H

#include "sandbox/state.h"

/* Call in the supervisor's namespace, before the floor's view is built. Mounts what the project
 * has begun to use. A store that cannot be mounted is left to the jobs' own directory. Returns 0 or
 * -ENOMEM. */
int stores_prepare(struct sandbox *sandbox);

/* Where the rule's overlay has it, or NULL if it has none. */
const char *stores_source(const struct sandbox *sandbox, const struct policy_rule *rule);

#endif
