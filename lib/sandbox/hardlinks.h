/* pnpm and uv install a package as hard links to a store that all projects share, so a job that
 * wrote to its project's file would change every project's. No mount or Landlock rule tells such a
 * file from its neighbours. So before jobs see them, the workdir gets copies of its own. */
#ifndef SANDBOX_HARDLINKS_H
#define SANDBOX_HARDLINKS_H

#include <sys/stat.h>

#include "policy/policy.h"

/* Does so for the packages of the project in `directory`, unless they have not changed since the
 * last time. After a failure no job may start. */
int hardlinks_separate(const struct policy *policy, const char *directory,
                       struct execd_error *error);

/* Whether an installer that last changed this file can be taken to have finished. */
bool hardlinks_is_settled(const struct stat *status);

#endif
