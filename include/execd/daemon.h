/* A sandbox that a daemon serves, and control of its jobs. The job calls of execd.h work on it as
 * on an embedded one, with these differences:
 *
 * - `env`, `cgroup` and `mount_namespace` are refused, and `name` is not used: execd_job_name gives
 *   the id that the daemon issued.
 * - A `background` job runs on after execd_job_free. Its caller goes away when the sandbox is
 *   closed or the process ends, and `on_disconnect` applies then.
 * - An EXECD_DISCONNECT_KEEP job, and the kept leftovers of a foreground job, are the daemon's:
 *   closing the sandbox leaves them running. A background job's leftovers follow its
 *   `on_disconnect`. */
#ifndef EXECD_DAEMON_H
#define EXECD_DAEMON_H

#include <execd.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

#define EXECD_RECONNECT_WINDOW_MS 5000
#define EXECD_DAEMON_CAPTURE_BYTES ((uint64_t)64 << 20) /* the largest cap on a captured stream */

/* Fails if no daemon listens there. Release the sandbox with execd_sandbox_close. The calls below
 * give -ENOTSUP for an embedded sandbox or its jobs. */
int execd_sandbox_connect(const char *socket_path, struct execd_sandbox **sandbox,
                          struct execd_error *error);

/* The secret that controls the job, which lasts as long as the handle. NULL for an embedded job. */
const char *execd_job_token(const struct execd_job *job);

/* Makes an orphaned job this caller's. A job that is being cancelled gives -ECANCELED. */
#define EXECD_ATTACH_RECLAIM 1U

/* Takes a lost job too, unless the daemon cannot tell whether it still runs. Such a job can only be
 * stopped, and execd_job_wait gives -EOWNERDEAD once nothing of it is left. */
#define EXECD_ATTACH_LOST 2U

/* Gives a handle on a job that runs or has finished; freeing it leaves the job alone. Fails with
 * -ENOENT for an unknown id, -EACCES for a wrong token, and -EOWNERDEAD for a lost job. */
int execd_job_attach(struct execd_sandbox *sandbox, const char *id, const char *token,
                     unsigned flags, struct execd_job **job, struct execd_error *error);

/* For a background job with `tty` that was given no input: returns a pipe, the caller's to close,
 * that types on the job's terminal, or -errno. */
int execd_job_open_input(struct execd_job *job, struct execd_error *error);

enum execd_job_state {
    EXECD_JOB_RUNNING,
    EXECD_JOB_ORPHANED, /* its caller has gone, and may reclaim it within the reconnect window */
    EXECD_JOB_CANCELLING,
    EXECD_JOB_FINISHED,
    EXECD_JOB_LOST, /* it was running when an earlier daemon died */
};

/* "running", "orphaned", "cancelling", "finished" or "lost". */
const char *execd_job_state_name(enum execd_job_state state);

struct execd_snapshot {
    const struct execd_snapshot *next; /* in a list */
    const char *json;                  /* the rest, as the protocol words it */
    const char *id;
    const char *command; /* a long one is cut */
    enum execd_job_state state;
    enum execd_disconnect on_disconnect;
    bool background, tty;
    struct execd_started started; /* the pids are 0 if unknown */
    uint64_t log_bytes;           /* written so far */
    /* The rest only once it has finished. */
    int status, signal;
    enum execd_outcome outcome;
    const char *failure; /* the executor's fault, or NULL */

    const uint16_t *ports; /* the TCP ports that it listens on, in order and then 0; or NULL */
    const uint16_t *closed_ports; /* those that a grant would open to the host; likewise */
    const char *session;          /* or NULL */
};

/* One job, and every job that the daemon knows, oldest first. The list may be empty (NULL). */
int execd_daemon_status(struct execd_sandbox *sandbox, const char *id, const char *token,
                        struct execd_snapshot **snapshot, struct execd_error *error);
int execd_daemon_jobs(struct execd_sandbox *sandbox, struct execd_snapshot **list,
                      struct execd_error *error);
void execd_snapshot_free(struct execd_snapshot *list);

struct execd_daemon_info {
    /* What its sandbox was opened with. Relative paths are relative to `directory`. */
    const struct execd_sandbox_options *options;
    const char *directory;       /* where it was started */
    const char *digest;          /* of the policy that those options gave then */
    const char *state_directory; /* closed to its jobs: the place for tokens */
    pid_t pid;
    uint64_t max_jobs;
};

int execd_daemon_describe(struct execd_sandbox *sandbox, struct execd_daemon_info **info,
                          struct execd_error *error);
void execd_daemon_info_free(struct execd_daemon_info *info);

/* Returns when the daemon has ended. While jobs run it gives -EBUSY, unless `force` stops them. */
int execd_daemon_down(struct execd_sandbox *sandbox, bool force, struct execd_error *error);

/* Gets the descriptors of the namespace that `serve --ns-socket` offers, which the caller closes.
 * The other fields are cleared. */
int execd_namespace_fetch(const char *socket_path, struct execd_namespace *served,
                          struct execd_error *error);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
