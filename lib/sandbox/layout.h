/* Turns a set's rules into mounts. A view's root is an empty, read-only directory that holds the
 * grants and nothing else. */
#ifndef SANDBOX_LAYOUT_H
#define SANDBOX_LAYOUT_H

#include "sandbox/state.h"

/* Call in a new mount namespace. Mounts the view over the root, and returns a descriptor of it.
 * The stores come on `channel`, from stores_lend. */
int layout_build(struct sandbox *sandbox, size_t grants, int channel, struct execd_error *error);

/* Call in the supervisor's own namespace. Covers again what has lost its cover in a built view. */
int layout_mend(struct sandbox *sandbox, size_t grants, int mount_fd, int root_fd,
                struct execd_error *error);

#endif
