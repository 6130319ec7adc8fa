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

/* Returns an empty ruleset, which refuses everything; -ENOMSG if a wrapped command needs none; or
 * -errno. */
int landlock_create(const struct sandbox *sandbox, size_t grants);

/* `root_fd` is the view's root, or AT_FDCWD inside it. */
int landlock_fill(const struct sandbox *sandbox, size_t grants, int root_fd, int ruleset_fd);

/* Both of those, inside the view. */
int landlock_ruleset(const struct sandbox *sandbox, size_t grants);

/* Whether a passed descriptor needs a rule before it can be opened again by name: 1, 0 or -errno.
 */
int landlock_needs_rule(int fd);
int landlock_allow_passed(const struct sandbox *sandbox, int ruleset_fd, const int *fds,
                          size_t fd_count);

/* A passed file is reached through the mounts of whoever opened it, where the view's read-only
 * covers are missing. If one of `fds` is open only for reading, this returns a second ruleset,
 * under which only the view and the writable `fds` can be written to. Else -ENOMSG, or -errno. */
int landlock_view_only(const struct sandbox *sandbox, const int *fds, size_t fd_count);

int landlock_apply(int ruleset_fd);

#endif
