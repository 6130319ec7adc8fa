/* What stands behind the public execd_policy calls. */
#ifndef POLICY_HANDLE_H
#define POLICY_HANDLE_H

#include <execd/policy.h>

#include "policy/policy.h"

struct execd_policy {
    struct arena arena;
    struct policy *policy;
    const char *headline, *summary, *digest;
};

/* Sets the three texts. Returns 0 or -ENOMEM. */
int handle_describe(struct execd_policy *handle);

/* "read", "read+write" and so on. */
const char *handle_access_name(unsigned access);

#endif
