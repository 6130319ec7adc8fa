/* An overlay whose changes last, though several sandboxes want one at once.
 *
 * Its directory holds numbered layers. A sandbox locks the top one for its own changes, or starts
 * a new top if that is taken, and sees those beneath. Free layers at the top are merged, so a stack
 * falls back to one layer when the sandboxes have ended. */
#ifndef SANDBOX_OVERLAY_H
#define SANDBOX_OVERLAY_H

#include "base/arena.h"

struct overlay {
    int directory_fd; /* of the layers */
    int lock_fd;      /* keeps the top layer ours, and must outlive the mount */
    const char *top;
    const char *beneath; /* the other layers, each with a colon after it */
};

/* Makes the directory if need be, and takes a layer. The texts come from `arena`. These two return
 * 0 or -errno, and the descriptors are the caller's to close in any case. */
int overlay_claim(struct arena *arena, const char *directory, struct overlay *overlay);

/* Mounts at `target` a read-only overlay of nothing but `base_fd`, which it takes over. Returns a
 * descriptor of that, or -errno. */
int overlay_mirror(struct arena *arena, int base_fd, const char *target);

/* Mounts the layers over the directory `base_fd`, at `target`. Changes the working directory, and
 * moves what the last mount left to LASTING_LITTER, beside the layers' directory. */
int overlay_mount(struct arena *arena, const struct overlay *overlay, int base_fd,
                  const char *target);

/* An overlay remembers that a name was missing, until it is configured again, as here. Returns
 * false if there is not even a mount point. */
bool overlay_refresh(const char *target);

#endif
