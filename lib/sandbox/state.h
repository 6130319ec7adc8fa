/* What the files of this layer share. */
#ifndef SANDBOX_STATE_H
#define SANDBOX_STATE_H

#include "base/error.h"
#include "sandbox/sandbox.h"

/* A tmpfs of the supervisor's, for what views are made of. The kernel keeps this directory empty
 * for use as a mount point, so nothing is hidden by it. */
#define STAGE_PATH "/proc/fs/nfsd"

/* In the stage of a layer: the sandbox's own stage. */
#define OUTER_STAGE_NAME "outer"

/* The broker's socket for a set of grants, in the stage. */
#define BROKER_NAME_FORMAT "broker-%zu"

/* In each view of a policy with commands. */
#define SHIM_PATH POLICY_OWN_PATH "/shim"

struct layer;
struct space;
struct network_maker;
struct stores;
struct watch;

struct view {
    struct sandbox_view fds;
    int broker_fd;
    int socket_fd; /* for sandbox_take_socket */
    pid_t builder;
    int channel; /* to the builder, until the view is finished; else -1 */
};

#define VIEW_NONE ((struct view){{-1, -1, -1}, .broker_fd = -1, .socket_fd = -1, .channel = -1})

struct sandbox {
    const struct policy *policy;
    const char *shim_path;
    int abi;    /* Landlock's */
    bool ready; /* sandbox_finish has succeeded */
    bool has_wrapper;
    bool ephemeral; /* a layer's copy of this struct, or a keeper's during an ephemeral job */
    bool littered;  /* a layer has been on disk */
    int own_mount_fd;
    int host_proc_fd;
    int stage_fd;
    unsigned staged; /* names in the stage so far */
    struct view *views;
    struct network_maker *maker; /* of the network namespace for the next view that needs one */
    struct space *spaces; /* mount namespaces: in use, or retired but perhaps still inhabited */
    struct watch *watch;
    struct stores *stores;
    int lasting_fd; /* from lasting_hold */
    uint32_t kept_capabilities;
    struct policy_covers covers; /* sorted; `known` while all views have them */
    struct arena covers_arena;
    struct layer *layers;
    struct sandbox *outer; /* of a layer's copy */
};

/* ---- sandbox.c ---- */

/* Puts /dev/shm and /dev/mqueue in a new stage. Returns 0 or -errno. */
int stage_furnish(int stage_fd);

/* ---- start.c ---- */

/* Reports a step that failed for want of a usable user namespace, with the cure. */
int namespaces_refused(struct execd_error *error, int code, const char *step);

/* ---- network.c ---- */

/* Making a network namespace takes long, so another process does it meanwhile. With `here` it gets
 * the processor of the caller, who is about to wait. */
int network_begin(struct network_maker **maker, bool here);

/* Returns the namespace, with its loopback up, or -errno. `socket_fd`, unless it is NULL, gets an
 * unused TCP socket for IPv4 there, or -1. */
int network_finish(struct network_maker **maker, int *socket_fd);

/* ---- view.c ---- */

/* Sets the view's mount_fd and ruleset_fd, and starts a process that makes the mounts. Neither may
 * be used until view_finish has succeeded; that does nothing if no view is being built. */
int view_begin(struct sandbox *sandbox, size_t grants, struct execd_error *error);
int view_finish(struct sandbox *sandbox, size_t grants, struct execd_error *error);

/* Returns to a namespace that the caller has left, or ends the process. */
void view_rejoin(int namespace_fd, int type);

/* Returns to the supervisor's own mount namespace. */
void view_leave(const struct sandbox *sandbox);

/* Puts a copy that was made in the supervisor's namespace, which alone has the sources, on a
 * target in a view's. Returns 0 or -errno. */
int view_attach(const struct sandbox *sandbox, int mount_fd, int copy_fd, int target_fd);

/* Adds the covers that are missing in every view that was ever handed out; and, with `rules`, puts
 * back the mounts of rules that the host has detached. */
int view_mend_all(struct sandbox *sandbox, bool rules, struct execd_error *error);

/* Has every view built anew on its next use. Running jobs keep the old one. */
void view_retire_all(struct sandbox *sandbox);

/* Closes every view. */
void view_drop_all(struct sandbox *sandbox);

#endif
