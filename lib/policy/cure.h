/* What to tell someone who lacks a path. `why` and the notes on a failed job both ask here. */
#ifndef POLICY_CURE_H
#define POLICY_CURE_H

#include "policy/policy.h"

/* Whether canonical `path` holds so much that nothing grants it, or suggests to, unless the user
 * names it. `home` may be NULL. */
bool cure_is_too_broad(const char *home, const char *path);

/* The denied or protected path that stands in the way of that access to canonical `path`, or NULL.
 * It looks at no file. */
const char *cure_protection(const struct policy *policy, const char *path, bool write);

/* A clause with the narrowest grant that gives that access to the absolute `path`, or with the
 * reason why none is suggested. */
const char *cure_for_path(struct arena *arena, const struct policy *policy,
                          const struct policy_grants *grants, const char *path, bool write);

#endif
