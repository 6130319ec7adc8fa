/* What an ephemeral job has done to the workdir, read from its layer. No link is followed, and no
 * name passes through the heap. Calls return 0 or -errno. */
#ifndef WORKDIR_CHANGES_H
#define WORKDIR_CHANGES_H

#include <execd.h>

#include "policy/list.h"

struct change {
    struct execd_change listed;
    const char *source; /* the new version, relative to the layer; NULL if it was deleted */
};

struct changes {
    struct arena *arena;
    int layer_fd;
    struct change *items; /* sorted by path */
    size_t count;
    struct change *folders; /* added or deleted, but not listed since they hold others */
    size_t folder_count;
};

/* Fills the list. `places` is from layer_places. */
int changes_find(struct changes *changes, const char *workdir, const char *const *places);

/* Copies what was added or modified into an empty directory. `skipped` gets the paths that are left
 * out because the host could obey them, and `*failed` the one at which a failure came. */
int changes_save(const struct changes *changes, int directory_fd, struct list *skipped,
                 const char **failed);

#endif
