/* What stands behind the public sandbox and job calls: a supervisor of our own, or a daemon. The
 * public calls check their arguments and fill in the options, so a backend sees whole structs. */
#ifndef API_BACKEND_H
#define API_BACKEND_H

#include <stdatomic.h>

#include "wire/grant.h"
#include "wire/job.h"
#include "wire/result.h"
#include "wire/session.h"

/* A backend embeds these two first in structs of its own. */
struct execd_sandbox {
    const struct backend *backend;
    pid_t owner;       /* the process that made it: a forked child may only release its copy */
    bool runs_at_once; /* the host does nothing between opening it and starting a job */
    execd_ask_fn *ask;
    void *ask_context;
};

struct job_streams;

struct execd_job {
    const struct backend *backend;
    pid_t owner;
    int fd; /* readable when `step` has work to do; the backend's */
    /* The rest is the public layer's. */
    struct job_streams *streams;
    int poll_fd;
    atomic_bool over;
    atomic_int senders; /* threads that are in `signal`, `stop` or `resize` */
};

static inline struct execd_job job_of_sandbox(const struct execd_sandbox *sandbox)
{
    return (struct execd_job){
        .backend = sandbox->backend, .owner = sandbox->owner, .fd = -1, .poll_fd = -1};
}

/* Marks the job as over, and returns once no other thread is using its descriptor. A backend calls
 * it before it gives that up. */
void job_retire(struct execd_job *job);

/* Gives -EPERM in any process but `owner`. */
int check_owner(pid_t owner, struct execd_error *error);

struct backend {
    /* The public layer has turned a buffer of input and callback streams into EXECD_STREAM_FD. */
    int (*start)(struct execd_sandbox *sandbox, const struct job_spec *spec, struct execd_job **job,
                 struct execd_error *error);
    /* As execd_job_wait. It blocks only if `block`, and may return -EAGAIN even then. */
    int (*step)(struct execd_job *job, bool block, struct execd_result **result,
                struct execd_error *error);
    /* Any thread may call these three. */
    int (*signal)(struct execd_job *job, int signal);
    int (*stop)(struct execd_job *job, int64_t grace_ms); /* negative: the job's own grace */
    int (*resize)(struct execd_job *job, uint16_t rows, uint16_t columns);
    int (*started)(const struct execd_job *job, struct execd_started *started);
    const char *(*name)(const struct execd_job *job);
    int (*read_log)(struct execd_job *job, uint64_t offset, void *data, size_t size,
                    struct execd_log_chunk *chunk);
    void (*free_job)(struct execd_job *job, bool inherited); /* by a fork: tell nobody */
    int (*list_sessions)(struct execd_sandbox *sandbox, struct session_list *list,
                         struct execd_error *error);
    int (*end_session)(struct execd_sandbox *sandbox, const char *name, struct execd_error *error);
    int (*change_grants)(struct execd_sandbox *sandbox, const struct grant_change *change,
                         struct grant_reply *reply, struct execd_error *error);
    void (*close)(struct execd_sandbox *sandbox);
};

/* What the public calls that start a job come to. The options are of this library's size. */
int job_start_spec(struct execd_sandbox *sandbox, const struct job_spec *spec,
                   struct execd_job **job, struct execd_error *error);

/* The pid of the job's keeper, once execd_job_wait has had work to do. 0 before that, with a
 * daemon, and with `single_job`. */
pid_t job_keeper_pid(const struct execd_job *job);

/* Adds a note to a running job of an embedded sandbox. */
void job_add_note(struct execd_job *job, const char *note);

/* execd_sandbox_open, for a host that GRANT_COMMAND reaches. Notes then name that command. */
int grants_open_sandbox(const struct execd_sandbox_options *options, struct execd_sandbox **sandbox,
                        struct execd_error *error);

/* What the public calls on grants come to. `reply` starts zeroed, and its arena is the caller's. */
int grants_of_options(struct arena *arena, const struct execd_sandbox_options *given,
                      struct grant_list *list, struct execd_error *error);
int grants_change(struct execd_sandbox *sandbox, const struct grant_change *change,
                  struct grant_reply *reply, struct execd_error *error);

/* execd_policy_load, as if the canonical `directory` were the current one. It may be NULL. */
struct execd_policy;
int grants_load_policy(const char *directory, const struct execd_sandbox_options *options,
                       struct execd_policy **policy, struct execd_error *error);

/* The rest concern only an embedded sandbox. The first adds the grants that are in force and whose
 * paths still exist, and returns 0 or -ENOMEM. The policy is the one in force, or NULL. */
int grants_add_to_options(struct execd_sandbox *base, struct arena *arena,
                          struct execd_sandbox_options *options);
void grants_audit_refusal(struct execd_sandbox *sandbox, const struct grant_change *change);
const struct policy *grants_policy(const struct execd_sandbox *sandbox);

/* Copies a caller's options, of whatever size it was built with, over a zeroed struct of ours.
 * `given` may be NULL. Fields that we do not know must be zero. */
int options_import(void *ours, size_t our_size, const void *given, struct execd_error *error);

/* Finds the directory of the helper programs. `given` is the option, or NULL. */
int helpers_locate(const char *given, struct arena *arena, const char **directory,
                   struct execd_error *error);

#endif
