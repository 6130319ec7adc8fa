#ifndef SANDBOX_PROJECTS_H
#define SANDBOX_PROJECTS_H

#include "policy/policy.h"

/* The kinds of project, from policy/tools.h, that the workdir has ever been seen to hold. */
unsigned projects_find(const struct policy *policy);

#endif
