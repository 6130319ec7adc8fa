/* Makes a policy real. Each call says which process makes it. Under POLICY_UNCONFINED the host's
 * calls work as usual and the others succeed at once, with views whose descriptors are all -1. */
#ifndef SANDBOX_SANDBOX_H
#define SANDBOX_SANDBOX_H

#include <sys/resource.h>

#include "policy/policy.h"

/* In each view of a policy with commands: a SOCK_SEQPACKET socket that is that view's alone, so the
 * listener tells the broker whose grants a caller has. */
#define SANDBOX_BROKER_PATH POLICY_OWN_PATH "/broker"

/* In each view: an empty directory, for a command whose grants do not reach its caller's. */
#define SANDBOX_NOWHERE_PATH POLICY_OWN_PATH "/nowhere"

/* ---- The host ---- */

/* Starts the supervisor by spawn_exec_helper with an empty environment: under POLICY_NAMESPACES as
 * PID 1 of new user and PID namespaces, with ids mapped and the capabilities that it needs
 * there. A failure names the cause and the cure. */
int sandbox_start(enum policy_isolation isolation, int program_fd, int channel_fd, int *pidfd,
                  struct execd_error *error);

/* Call before the supervisor gets the policy. Checks that this kernel can enforce it, and creates
 * the lasting directories. */
int sandbox_prepare(const struct policy *policy, struct execd_error *error);

/* ---- The supervisor, which keeps the host's network and an unmasked view of the files ---- */

struct sandbox;

/* Descriptors that stand for one set of grants; any may be -1. Keepers get them by message. */
struct sandbox_view {
    int mount_fd;
    int net_fd;
    int ruleset_fd;
};

/* Gives the supervisor mount and IPC namespaces, and a /proc of its PID namespace. */
int sandbox_create(enum policy_isolation isolation, struct sandbox **made,
                   struct execd_error *error);

/* Installs what all the supervisor's descendants inherit. The policy must have that isolation.
 * `shim_path` is the program to mount over policy-controlled commands. */
int sandbox_open(struct sandbox *sandbox, const struct policy *policy, const char *shim_path,
                 struct execd_error *error);

/* The floor's view is built meanwhile: a keeper may be forked before this call, which waits for the
 * view, but no job may start. After a failure the supervisor must exit. */
int sandbox_finish(struct sandbox *sandbox, struct execd_error *error);

/* Has later views follow a policy with the same sets of grants. Those that were handed out keep
 * theirs, which must last. */
int sandbox_amend(struct sandbox *sandbox, const struct policy *policy, struct execd_error *error);

/* Builds the view on first use. The descriptors stay the sandbox's. `broker_fd` gets the view's
 * non-blocking listener, the same each time, or -1 where there are no commands. */
int sandbox_view(struct sandbox *sandbox, size_t grants, struct sandbox_view *fds, int *broker_fd,
                 struct execd_error *error);

/* Gives away the unused TCP socket for IPv4 that a view's network was made with; later -1. To make
 * another there takes a process. */
int sandbox_take_socket(struct sandbox *sandbox, size_t grants);

/* The /proc that the sandbox's own has replaced, or -1. */
int sandbox_host_proc_fd(const struct sandbox *sandbox);

/* Readable when a protected path may have been replaced, or -1. Then call sandbox_refresh. */
int sandbox_watch_fd(const struct sandbox *sandbox);

/* Call first when that descriptor is readable. If true, a quicker one has taken its place, and the
 * old one is the caller's to close. */
bool sandbox_watch_closely(struct sandbox *sandbox);

/* Call next. Takes the events, and returns true if they call for no sandbox_refresh. */
bool sandbox_dismiss_events(struct sandbox *sandbox);

/* Restores the protection. After a failure no job may start until a later call succeeds. `is_users`
 * is asked of what has appeared at a path that jobs could write while it was missing. */
typedef bool sandbox_owner_fn(void *context, const char *path);
int sandbox_refresh(struct sandbox *sandbox, sandbox_owner_fn *is_users, void *context,
                    struct execd_error *error);

/* Does for the projects beneath the top of the workdir, which are not watched, what a new sandbox
 * would. After a failure no job may start. */
int sandbox_review_projects(struct sandbox *sandbox, struct execd_error *error);

/* Gives all views, now and later, these mounts in place of those of the last call. The list is
 * copied. After a failure no job may start until a later call succeeds. */
int sandbox_cover(struct sandbox *sandbox, struct policy_covers covers, struct execd_error *error);

/* Call just before exiting, to make that quicker. `slow_fd` may be one of inotify,
 * whose close need not be waited for, or -1. */
void sandbox_close(const struct sandbox *sandbox, int slow_fd);

/* ---- Keepers: forks of the supervisor, with its capabilities ---- */

/* A keeper must leave sandbox_watch_fd open. */

/* Installs the seccomp filter that the keeper's children inherit. Returns 0 or -errno. */
int sandbox_filter(const struct sandbox *sandbox);

/* Asked before each job and each launch, so it must be quick. If true, the keeper has the
 * supervisor refresh first. */
bool sandbox_is_stale(const struct sandbox *sandbox);

/* Has the stores forget the names that jobs have looked up, and so show what is there now. */
void sandbox_refresh_stores(const struct sandbox *sandbox);

/* What a job must be told of the floor's present view: which settings are withheld. */
const char *const *sandbox_notes(const struct sandbox *sandbox, struct arena *arena);

/* Changes, as every process sees it, when views handed out earlier must be fetched again. A view's
 * network namespace never changes. */
uint64_t sandbox_generation(const struct sandbox *sandbox);

/* A path on the file system that jobs see at /dev/shm. */
const char *sandbox_shm_path(const struct sandbox *sandbox);

/* Opens a pseudo-terminal that has a name in every view. Returns the master, or -errno. */
int sandbox_open_terminal(const struct sandbox *sandbox);

/* The same filter, for the proxy, which reads what jobs send. Returns 0 or -errno. */
int sandbox_filter_helper(void);

/* ---- A keeper's child, on its way to running a job's code: a shell, or a command ---- */

struct sandbox_process {
    size_t grants;
    const struct sandbox_view *view; /* of those grants */
    /* Each of `fds` gets its target's number, and 0, 1 and 2 are closed unless they are targets. A
     * file is granted in the direction in which it is open; a directory gives -EISDIR. */
    const int *fds, *targets;
    size_t fd_count;
    const char *cwd; /* SANDBOX_NOWHERE_PATH stands in if it is out of reach; may be NULL */
    const struct rlimit *limits; /* all of them; the grants and the caller's own are ceilings */
    uint64_t most_processes;     /* of the job or the launch, or 0 */
    bool is_shell;
};

/* Joins the view, drops capabilities, and applies Landlock, seccomp and the limits. The caller may
 * share the keeper's memory, so this allocates nothing and writes only to the stack and `*step`,
 * which names a failure. Returns 0 or -errno. */
int sandbox_confine(const struct sandbox *sandbox, const struct sandbox_process *process,
                    const char **step);

#endif
