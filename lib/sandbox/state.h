/* What the files of this layer share. */
#ifndef SANDBOX_STATE_H
#define SANDBOX_STATE_H

#include "base/error.h"
#include "sandbox/sandbox.h"

/* A tmpfs of the supervisor's, for what views are made of. The kernel keeps this directory empty
 * for use as a mount point, so nothing is hidden by it. */
#define STAGE_PATH "/proc/fs/nfsd"

/* The broker's socket for a set of grants, in the stage. */
#define BROKER_NAME_FORMAT "broker-%zu"

/* In each view of a policy with commands. */
#define SHIM_PATH "/dev/.agent-sandbox/shim"

struct space;
struct network_maker;
struct stores;
struct watch;

struct view {
    struct sandbox_view fds;
    int broker_fd;
    pid_t builder;
    int outcome_fd; /* from the builder, until the view is finished; else -1 */
};

struct sandbox {
    const struct policy *policy;
    const char *shim_path;
    int abi;    /* Landlock's */
    bool ready; /* sandbox_finish has succeeded */
    bool has_wrapper;
    int own_mount_fd;
    int stage_fd;
    unsigned staged; /* names in the stage so far */
    struct view *views;
    struct network_maker *maker; /* of the network namespace for the next view that needs one */
    struct space *spaces; /* mount namespaces: in use, or retired but perhaps still inhabited */
    struct watch *watch;
    struct stores *stores;
    int lasting_fd; /* from lasting_hold */
    uint32_t kept_capabilities;
    int stock_fd;             /* the supervisor's own descriptor of the guard's stock file */
    int latest_guard_fd;      /* the guard's; it is not ours to close */
    struct buffer held_notes; /* for the first job */
};

/* ---- start.c ---- */

/* Reports a step that failed for want of a usable user namespace, with the cure. */
int namespaces_refused(struct execd_error *error, int code, const char *step);

/* ---- network.c ---- */

/* Making a network namespace takes as long as all else, so another core does it meanwhile. */
int network_begin(struct network_maker **maker);

/* Returns the namespace, with its loopback up, or -errno. */
int network_finish(struct network_maker **maker);

/* ---- view.c ---- */

/* Sets the view's mount_fd and ruleset_fd, and starts a process that fills both. Neither may be
 * used until view_finish has succeeded; that does nothing if no view is being built. */
int view_begin(struct sandbox *sandbox, size_t grants, struct execd_error *error);
int view_finish(struct sandbox *sandbox, size_t grants, struct execd_error *error);

/* Returns to the supervisor's own mount namespace. */
void view_leave(const struct sandbox *sandbox);

/* Puts back the mounts that the host has detached, in every view that was ever handed out. */
int view_mend_all(struct sandbox *sandbox, struct execd_error *error);

/* Has every view built anew on its next use. Running jobs keep the old one. */
void view_retire_all(struct sandbox *sandbox);

/* ---- guard.c ---- */

/* Whether, in every sandbox of this workdir, no job runs or was lost. */
bool guard_is_idle(struct sandbox *sandbox);

/* A sandbox_note_fn that keeps the note in a buffer, for a job that is yet to end. */
void guard_hold_note(void *buffer, const char *text);

/* ---- recovery.c ---- */

/* Does the guard's work for jobs of this workdir that died with their supervisor. Unless some are
 * known to be `lost`, it is left to any job that still runs. Returns 0 or -errno. */
int recovery_run(const struct policy *policy, bool lost, sandbox_note_fn *note, void *context);

#endif
