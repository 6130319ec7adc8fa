/* The mounts that come and go while a sandbox is open: see struct policy_cover. */
#ifndef SANDBOX_COVERS_H
#define SANDBOX_COVERS_H

#include "sandbox/state.h"

/* Makes `covers` the sandbox's. Returns 0 if nothing is new, COVERS_ADDED, COVERS_REMOVED if a view
 * may now have a mount too many, or -ENOMEM. */
enum {
    COVERS_ADDED = 1,
    COVERS_REMOVED,
};
int covers_replace(struct sandbox *sandbox, struct policy_covers covers);

/* Whether a cover hides what some rule has mounted, so that the rule must be applied again. */
bool covers_hide_rules(const struct sandbox *sandbox);

/* Call in the supervisor's own namespace. Adds those that the view lacks. */
int covers_apply(struct sandbox *sandbox, size_t grants, int mount_fd, int root_fd,
                 struct execd_error *error);

#endif
