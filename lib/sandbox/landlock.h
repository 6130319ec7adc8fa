#ifndef SANDBOX_LANDLOCK_H
#define SANDBOX_LANDLOCK_H

#include "sandbox/state.h"

enum {
    ABI_REFER = 2,
    ABI_TRUNCATE = 3,
    ABI_TCP = 4,
    ABI_SCOPES = 6,
    ABI_UNIX = 9,
};

/* 0 where the kernel has no Landlock. */
int landlock_abi(void);

/* Refuses a policy that this ABI cannot enforce. */
int landlock_check(const struct policy *policy, int abi, struct execd_error *error);

/* Call from inside the view. Allocates nothing. Returns the ruleset, -ENOMSG if a wrapped command
 * needs none, or -errno. */
int landlock_ruleset(const struct sandbox *sandbox, size_t grants);

/* Whether a passed descriptor needs a rule before it can be opened again by name: 1, 0 or -errno.
 */
int landlock_needs_rule(int fd);
int landlock_allow_passed(const struct sandbox *sandbox, int ruleset_fd, int fd);

int landlock_apply(int ruleset_fd);

#endif
