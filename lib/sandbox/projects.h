/* Which kinds of project, from policy/tools.h, the workdir holds. */
#ifndef SANDBOX_PROJECTS_H
#define SANDBOX_PROJECTS_H

#include "policy/policy.h"

/* Brings the record of that up to date, and separates each project's hard links: the top one's
 * only `with_top`. */
int projects_prepare(const struct policy *policy, bool with_top, struct execd_error *error);

/* The kinds that the workdir has ever been seen to hold. */
unsigned projects_recall(const struct policy *policy);

#endif
