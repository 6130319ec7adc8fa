/* What the parts of a keeper share. */
#ifndef KEEPER_STATE_H
#define KEEPER_STATE_H

#include <bsd/sys/queue.h>
#include <time.h>

#include "keeper/job_cgroup.h"
#include "keeper/keeper.h"
#include "keeper/relay.h"
#include "process/progress.h"
#include "sandbox/capacity.h"
#include "sandbox/layer.h"
#include "wire/job.h"

enum job_state {
    JOB_NONE,
    JOB_RUNNING,
    JOB_DRAINING,     /* the line has ended, and its leftovers have the drain grace */
    JOB_PAUSING,      /* they are to be kept, and get a moment to exec, so that they can be named */
    JOB_SETTLING,     /* only process substitutions have the drain grace */
    JOB_HANDING_OVER, /* the line's output is being delivered, before the log takes over */
    JOB_NOTING_KEPT,  /* and then the notes on it */
    JOB_KEPT,
    JOB_TERMINATING,
    JOB_KILLING,
    JOB_LINGERING, /* every process is dead, but one outside the job holds its output */
    JOB_FLUSHING,
    JOB_HURRYING, /* the same after a deadline or a cancellation: the reader must keep up */
    JOB_NOTING,   /* only notes are left, for which stderr has had no room */
};

/* Lists on their way into the result, as pointers with no NULL after them yet. */
struct report {
    struct buffer notes, denials, leftovers, held;
};

/* The job's stdout or stderr. */
struct outlet {
    struct relay relay;
    struct spool spool;
    struct buffer trailer; /* notes that would push captured output out of the spool */
    bool interposed;
    bool captured;
    bool concluded; /* its notes are written and its tail released */
};

struct streams {
    struct outlet out, err;
    bool merged;        /* `out` carries both */
    struct relay input; /* to the job's terminal, or from the caller's */
    int master, slave;  /* of the job's terminal */
    size_t column;      /* of the line being typed into it */
    uint64_t end_key_us;
    struct spool log;
    uint64_t log_seen; /* the host wants to hear when the log is longer than this */
    bool log_is_new;   /* the host does not have it yet */
};

struct job_limits {
    struct meter meter;
    struct job_cgroup cgroup;
    enum limit passed;
    bool by_default[LIMIT_COUNT];
    bool filled_shm;
    /* As of the last sample. */
    uint64_t shm_used_bytes, jobs_begun;
    bool others_ran;
};

/* Of an ephemeral job. The rest counts only while `views` is not NULL. */
struct job_layer {
    struct sandbox_view *views; /* by grants; all -1 until fetched */
    const char *const *places;
    int fds[LAYER_SLOTS];
    int left_ipc_fd;
};

struct job {
    enum job_state state;
    struct arena *arena; /* secret; for all that holds text or output of the job */
    struct job_spec spec;
    int fds[SLOT_COUNT];
    uint64_t drain_grace_ms, terminate_grace_ms;
    struct streams streams;
    struct job_layer layer;
    struct execd_result result;
    struct report report;
    struct buffer session_state; /* the latest that the shell has sent */
    struct job_limits limits;
    uint64_t started_us;
    uint64_t deadline_us;
    uint64_t grace_ends_us;    /* the current state's own clock */
    uint64_t stop_ends_us;     /* of the terminate grace; 0 until that begins */
    uint64_t patience_ends_us; /* with a process that SIGKILL does not end, or with a slow reader */
    uint64_t advances;         /* of the outputs, when last looked at */
    uint64_t stop_grace_ms;
    int ending_signal; /* the last that the host sent to end it, or 0 */
    bool announces;    /* the host has yet to hear that it has started */
    bool line_ended;
    bool alive; /* it has processes */
    bool cancelled;
    bool stopped_by_host;
    bool was_kept;
    bool recorded, told_unready; /* the recorder knows of it; but it has not waited for that */
    bool outcome_fixed;          /* by a timeout, a limit or a cancellation, not by the shell */
    struct execd_error fault;    /* `code` is set if the executor failed */
};

struct shell_process {
    pid_t pid; /* 0 once reaped */
    int link;
    int link_peer; /* held, so that the shell's exec does not wake the keeper */
    short link_events;
    bool confined; /* ahead of its job, so it can gain no grant */
};

#define SHELL_PROCESS_NONE ((struct shell_process){.link = -1, .link_peer = -1})

TAILQ_HEAD(stage_pipe_list, stage_pipe);
TAILQ_HEAD(hold_list, hold);
TAILQ_HEAD(command_list, command);

struct keeper {
    const struct keeper_setup *setup;
    int lane; /* -1 once the host has closed it */
    int supervisor;
    int recorder; /* or -1 */
    int signals;
    short lane_events, supervisor_events, signal_events;
    bool introduced; /* by WIRE_KEEPER */
    bool retiring;   /* exit after this job */
    timer_t watchdog;
    bool has_watchdog;
    time_t watchdog_s; /* when it fires, or 0 */
    uint64_t idle_ends_us;

    struct arena job_arena, scratch, policy_arena; /* all secret */
    struct progress *progress;
    struct poller poller;
    struct capacity capacity; /* zero until a job needs it */

    struct sandbox_view *views; /* by grants; all -1 until fetched */
    bool *has_view;
    struct workdir_job workdir_job;
    uint64_t generation;
    const struct policy *full_policy; /* with its secrets; unpacked for the first launch */

    struct shell_process shell;
    bool passes_files;  /* the latest job was passed a stream that needs a grant */
    bool was_ephemeral; /* the latest job, and so perhaps the next, which no spare shell suits */
    struct job job;
    struct stage_pipe_list stage_pipes;
    int parking; /* an epoll set for the quiet pipes of a long pipeline, or -1 */
    short parking_events;
    struct hold_list holds;
    struct command_list commands;
};

static inline bool job_is_ephemeral(const struct job *job)
{
    return job->spec.options.ephemeral || job->spec.options.preview;
}

static inline bool job_keeps_leftovers(const struct job *job)
{
    return job->spec.options.leftovers == EXECD_LEFTOVERS_KEEP;
}

#endif
