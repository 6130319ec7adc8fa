/* What an ephemeral job has in place of all that it could change: a place that takes its writes,
 * and namespaces of its own. What is in memory goes with the last descriptor and process that refer
 * to it, and what is on disk after layer_close. */
#ifndef SANDBOX_LAYER_H
#define SANDBOX_LAYER_H

#include "sandbox/sandbox.h"

struct layer;

/* What a keeper holds of a layer. */
enum layer_slot {
    LAYER_FILES, /* the tmpfs */
    LAYER_MOUNTS,
    LAYER_IPC,
    LAYER_BUILT, /* readable once layer_view would not have to wait for the floor's mounts; or -1 */
    LAYER_SLOTS,
};

/* ---- The supervisor ---- */

int layer_open(struct sandbox *sandbox, struct layer **made, struct execd_error *error);

/* LAYER_SLOTS descriptors, which stay the layer's. */
const int *layer_fds(const struct layer *layer);

/* Three texts for each place where changes gather: its path in a view, the host's directory that
 * lies beneath it, and its upper directory in the tmpfs, which need not exist. */
const char *const *layer_places(const struct layer *layer);

/* As sandbox_view, which must have been called for these grants. */
int layer_view(struct layer *layer, size_t grants, struct sandbox_view *fds,
               struct execd_error *error);

/* Applies the rules again in the views of every layer, since a denied path may have appeared. */
int layer_mend_all(struct sandbox *sandbox, struct execd_error *error);

/* NULL is ignored. */
void layer_close(struct layer *layer);

/* ---- A keeper ---- */

/* Opens the root of a view. Returns the descriptor, or -errno. */
int layer_open_root(const struct sandbox_view *view);

/* Has the keeper's next children be a layer's, or again the sandbox's. `ipc_fd` is the namespace
 * of that. Returns the one that it has left, or -errno. */
int layer_switch(struct sandbox *sandbox, int ipc_fd, bool ephemeral);

#endif
