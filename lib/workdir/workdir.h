/* The checkout as jobs and host share it. The host's git, editor and agents run code from some of
 * its files unasked. Jobs write private copies of those, the host gets what is harmless, and the
 * rest is held for the user: see doc/git.md.
 *
 * A NULL workdir stands for a policy under which jobs can write none of them, and every call takes
 * one. The supervisor does the work. A keeper only takes a lock, unless something has changed. */
#ifndef WORKDIR_WORKDIR_H
#define WORKDIR_WORKDIR_H

#include "policy/list.h"
#include "policy/policy.h"

struct workdir;

/* What a job's result is to say. */
struct workdir_report {
    struct list notes, held;
};

/* ---- The supervisor ---- */

/* For a sandbox with one job, this is workdir_before_job too, if nobody holds that up.
 * `host_proc_fd` is from sandbox_host_proc_fd. */
int workdir_open(const struct policy *policy, int host_proc_fd, struct workdir **made,
                 struct execd_error *error);

/* Both wait only a moment for another sandbox, and then return -ETIMEDOUT. `since_us` is the job's,
 * and the report names a failure too. */
int workdir_before_job(struct workdir *workdir, struct execd_error *error);
int workdir_after_job(struct workdir *workdir, uint64_t since_us, struct arena *arena,
                      struct workdir_report *report);

/* Whether a scan since a keeper's request spares the one that it asks for. The second then ends the
 * job as the keeper would have. No job is let by during a scan, so among many jobs each scan would
 * otherwise cause the next. */
bool workdir_is_prepared(const struct workdir *workdir);
bool workdir_conclude_job(const struct workdir *workdir, uint64_t since_us);

/* Call each second. */
void workdir_tick(struct workdir *workdir);

/* Counts the jobs of dead keepers as running, until their processes are dead too. */
void workdir_count_orphans(struct workdir *workdir, bool any);

/* Readable when workdir_react has work, or -1. That returns whether it has scanned. */
int workdir_fd(const struct workdir *workdir);
bool workdir_react(struct workdir *workdir);

/* The mounts that views need, valid until the next of the calls above. */
struct policy_covers workdir_covers(const struct workdir *workdir);

/* Lets jobs start, once the views have those mounts. */
void workdir_commit(struct workdir *workdir);

/* Whether what is at a guarded path is the user's, and so may be made read-only. */
bool workdir_is_users(const struct workdir *workdir, const char *path);

/* Puts the checkout back as it was. Returns a descriptor that is slow to close, or -1. */
int workdir_close(struct workdir *workdir);

/* ---- A keeper, which is a fork of the supervisor ---- */

struct workdir_job {
    int lock_fd; /* starts as -1 */
    uint64_t storage;
    uint64_t since_us;
    bool running;
    bool follows_open; /* the caller's to set: with no inotify, the scan at start-up will do */
};

/* The descriptor that a keeper must leave open, or -1. */
int workdir_kept_fd(const struct workdir *workdir);

/* Those that jobs cannot remove, since their servers run outside the sandbox: one on each line. */
const char *workdir_live_pid_files(const struct workdir *workdir);

/* Returns 0 if the job may start, or 1 if the supervisor must call workdir_before_job first; then
 * call again, with `asked`. Else -errno. */
int workdir_job_begin(const struct workdir *workdir, struct workdir_job *job, bool asked,
                      uint64_t deadline_us, struct execd_error *error);

/* Call when the job's processes are dead or, with `lingers`, when its line has left some running.
 * Returns whether the supervisor must call workdir_after_job. */
bool workdir_job_end(const struct workdir *workdir, struct workdir_job *job, bool lingers);

/* ---- The host ---- */

/* Whether the user has yet to settle something for a lasting directory. `workdir` may be NULL. */
bool workdir_holds_something(const char *state_dir, const char *workdir);

/* Call when the supervisor has died, and its jobs with it. */
void workdir_recover(const struct policy *policy, struct arena *arena,
                     struct workdir_report *report);

#endif
