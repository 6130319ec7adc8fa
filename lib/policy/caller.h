/* The environment of a caller that talks to its jobs through one, as make and npm do. */
#ifndef POLICY_CALLER_H
#define POLICY_CALLER_H

#include "policy/policy.h"

/* The floor's environment, under those of `offered` that may pass, under all of `additions`, which
 * may be NULL. */
const char *const *caller_environment(struct arena *arena, const struct policy *policy,
                                      const char *const *offered, const char *const *additions);

#endif
