/* Finds the paths that a failed command named, and could have used outside the sandbox. These
 * calls look at the host's files. */
#ifndef POLICY_OBSTACLES_H
#define POLICY_OBSTACLES_H

#include "policy/policy.h"

enum {
    OBSTACLES_MAX = 4
};

struct obstacle {
    const char *path; /* absolute; or the name of a command that the sandbox lacks */
    bool write;
    const char *reason; /* names the path, and the cure */
};

/* The caller fills in the first four. */
struct obstacles {
    struct arena *arena;
    const struct policy *policy;
    const struct policy_grants *grants; /* the command's */
    const char *directory;              /* where it ran, or NULL if that is not known */

    struct obstacle found[OBSTACLES_MAX];
    size_t count;
};

/* Leaves out a repeat, and one too many. */
void obstacles_add(struct obstacles *obstacles, struct obstacle obstacle);

void obstacles_in_path(struct obstacles *obstacles, const char *path, bool write);
void obstacles_in_command(struct obstacles *obstacles, const char *const *argv);

/* Returns whether it is a command of keys.h, whose words name nothing that could be granted. */
bool obstacles_in_key_command(struct obstacles *obstacles, const char *const *argv, int status);

/* For a git that ended with `status`. */
void obstacles_in_git(struct obstacles *obstacles, const char *const *argv, int status);

#endif
