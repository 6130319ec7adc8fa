/* libexecd runs shell lines confined, and always comes back. See libexecd(3).
 *
 * A call that can fail returns 0, or -errno with `error` filled in; `error` may be NULL. A command
 * that fails is a successful call. Options structs start with their own size and take zero as the
 * default of every field, so they can grow; the library allocates results, which grow at the end.
 *
 * The library installs no signal handler, has no mutable global, and never exits, prints, changes
 * directory or reaps a child that is not its own. Threads may share a sandbox. A job belongs to one
 * thread at a time, but for the calls that say otherwise. A forked child may free its copies of
 * jobs and sandboxes, which leaves the parent's alone; other calls on them give -EPERM. */
#ifndef EXECD_H
#define EXECD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/select.h> /* sigset_t, whatever the feature macros are */
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* Of this header; execd_version gives the library's. The number is for #if: 1.2.3 is 10203. */
#define EXECD_VERSION "0.2.0"
#define EXECD_VERSION_MAJOR 0
#define EXECD_VERSION_MINOR 2
#define EXECD_VERSION_PATCH 0
#define EXECD_VERSION_NUMBER                                                                       \
    (EXECD_VERSION_MAJOR * 10000 + EXECD_VERSION_MINOR * 100 + EXECD_VERSION_PATCH)

/* Statuses that are not the command's own. */
#define EXECD_STATUS_FAILURE 1 /* the interpreter failed */
#define EXECD_STATUS_SYNTAX 2
#define EXECD_STATUS_TIMEOUT 124
#define EXECD_STATUS_FAULT 125      /* the executor's own fault */
#define EXECD_STATUS_CANNOT_RUN 126 /* exec or wiring failure, or denied by policy */
#define EXECD_STATUS_NOT_FOUND 127
#define EXECD_STATUS_SIGNAL 128 /* plus the signal's number */
#define EXECD_STATUS_LIMIT 137

#define EXECD_DRAIN_GRACE_MS 2000
#define EXECD_TERMINATE_GRACE_MS 200
#define EXECD_NO_GRACE (-1) /* asks for a grace of zero, since 0 asks for the default */

/* Paced launches: this many at once, then one each interval. */
#define EXECD_LAUNCH_BURST 4
#define EXECD_LAUNCH_INTERVAL_MS 500

#define EXECD_CAPTURE_BYTES ((uint64_t)16 << 20) /* default cap on a captured stream */
#define EXECD_LOG_BYTES ((uint64_t)8 << 20)      /* cap on a job's log */
#define EXECD_UNLIMITED UINT64_MAX
#define EXECD_MAX_LINE_BYTES ((size_t)1 << 20)
#define EXECD_MAX_STAGES 128   /* in a result */
#define EXECD_MAX_CHANGES 1000 /* likewise */

#define EXECD_MAX_PASSED_FDS 8

struct execd_error {
    int code; /* an errno value */
    char message[1020];
};

const char *execd_version(void);

/* Returns `text` as one shell word, to be released with free(), or NULL when memory runs out. */
char *execd_quote(const char *text);

/* ---- Sandboxes ---- */

struct execd_agent;
struct execd_sandbox;

enum execd_isolation {
    EXECD_ISOLATION_DEFAULT, /* what the profile says, else namespaces */
    EXECD_ISOLATION_NAMESPACES,
    EXECD_ISOLATION_LANDLOCK,
};

/* Lists of strings end with NULL, and lists of ports with 0. */
struct execd_sandbox_options {
    size_t size;         /* sizeof(struct execd_sandbox_options) */
    const char *profile; /* a file; NULL is the built-in `workspace` */
    const char *workdir; /* NULL is the enclosing git checkout, else the current directory */
    const char *const *allow;
    const char *const *read;
    const char *const *env; /* NAME, or a pattern with *, passes through; NAME=VALUE sets one */
    const char *const *allow_domains;
    const uint16_t *open_ports;
    const uint16_t *connect_ports;
    const char *const *closed; /* paths that no job may reach, whatever is granted */
    const char *audit;         /* a file that gets a JSON line for each job and each decision */
    const char *helper_dir;    /* where execd-supervisor is; NULL finds it */
    enum execd_isolation isolation;
    bool unconfined;
    bool single_job; /* a hint that only one job will run: nothing is prepared for a second */
    const char *const *allow_ssh;    /* [USER@]HOST[:PORT]: git may fetch and push there by ssh */
    bool allow_signing;              /* git may sign commits and tags with the user's key */
    bool history;                    /* record each job's changes: see execd/history.h */
    const char *const *deny;         /* paths that jobs cannot open, as in filesystem.deny */
    const char *const *read_only;    /* paths that they cannot change */
    const struct execd_agent *agent; /* NULL; it is for `agent-sandbox launch` */
};

/* Makes the profile real. `options` may be NULL. If anything cannot be enforced, the call fails.
 * With `single_job` it may return while the mounts are being made, and then the job fails. */
int execd_sandbox_open(const struct execd_sandbox_options *options, struct execd_sandbox **sandbox,
                       struct execd_error *error);

/* Stops kept leftovers and returns when no process of the sandbox is left. Free its jobs first.
 * NULL is ignored. */
void execd_sandbox_close(struct execd_sandbox *sandbox);

/* ---- Results ---- */

enum execd_outcome {
    EXECD_EXITED,
    EXECD_SIGNALED,
    EXECD_TIMED_OUT,
    EXECD_SYNTAX_ERROR,
    EXECD_CANCELLED,
    EXECD_LIMIT,
};

/* "exited", "signaled", "timed_out", "syntax_error", "cancelled" or "limit". */
const char *execd_outcome_name(enum execd_outcome outcome);

/* Past the cap, `data` is the head and then the tail, and `dropped` bytes are missing after the
 * first `head_length`. Cuts fall between UTF-8 characters. A NUL follows the data. */
struct execd_output {
    const char *data;
    size_t length;
    size_t head_length;
    uint64_t dropped;
};

struct execd_stage {
    const char *const *argv; /* long lists and long words are cut */
    const char *policy;      /* the policy-controlled command's name, or "floor" */
    int status;              /* -1 if nothing saw it end */
    bool interposed;         /* its output went through a pipe that the executor owns */
    uint64_t duration_us;
    int signal; /* what ended it, else 0 */
};

struct execd_denial {
    const char *kind;    /* "command", "domain", "read", "write" or "variable" */
    const char *subject; /* the command's or variable's name, the host, or the path */
    const char *reason;
};

/* A process that outlived the line. */
struct execd_leftover {
    const char *command;
    pid_t pid; /* as jobs see it */
};

enum execd_change_kind {
    EXECD_ADDED,
    EXECD_MODIFIED,
    EXECD_DELETED,
};

/* A directory is listed, with a slash at its end, only if it is empty or its mode has changed. */
struct execd_change {
    const char *path; /* relative to the workdir; absolute for its repository, if that is outside */
    enum execd_change_kind change;
    bool left_out; /* of the history, so it cannot be undone */
};

/* Lists end with NULL. */
struct execd_result {
    int status;
    int signal; /* what ended a signaled or cancelled job, else 0 */
    enum execd_outcome outcome;
    bool truncated; /* a stream was ended after the drain grace, or passed its cap */
    struct execd_output out, err;
    const char *const *notes;
    const struct execd_denial *const *denials;
    const struct execd_leftover *const *leftovers;
    const char *kept_job; /* the name under which leftovers run on, or NULL */
    const char *cwd;      /* where the shell ended */
    uint64_t started_us;  /* since the epoch */
    uint64_t duration_us;
    uint64_t user_us;
    uint64_t system_us;
    uint64_t peak_memory_bytes; /* of the largest process */
    const struct execd_stage *const *stages;
    uint64_t stage_count; /* all that ran; past EXECD_MAX_STAGES, `stages` is a head and a tail */
    const char *const *held; /* the names of what the job left held for the user to review */
    /* With EXECD_LIMIT: "memory", "processes", "cpu", "file_size" or "output". Else NULL. */
    const char *limit;
    /* What the job did to the workdir, where that is known: the first EXECD_MAX_CHANGES by path. */
    const struct execd_change *const *changes;
    uint64_t change_count;
    uint64_t history_id;        /* under which to undo those, or to apply a preview's; or 0 */
    const char *changes_unsure; /* why some of them may be another's, or NULL */
};

void execd_result_free(struct execd_result *result);

/* Returns all but the output as JSON, to be released with free(), or NULL when memory runs out. */
char *execd_result_json(const struct execd_result *result);

/* ---- Jobs ---- */

struct execd_job;

enum execd_stream_kind {
    EXECD_STREAM_DEFAULT,  /* input: `input`, or nothing. Output: captured into the result */
    EXECD_STREAM_FD,       /* `fd`, which stays the caller's */
    EXECD_STREAM_CALLBACK, /* output goes to `on_output`; the job waits while nobody reads */
    EXECD_STREAM_LOG,      /* output goes to the job's log: see execd_job_read_log */
    EXECD_STREAM_STDOUT,   /* for `err`: it goes wherever `out` does, and the order is kept */
};

struct execd_stream {
    enum execd_stream_kind kind;
    int fd;
};

enum execd_notes {
    EXECD_NOTES_STDERR, /* in the result and on the job's stderr */
    EXECD_NOTES_REPORT, /* in the result only */
};

enum execd_wiring {
    EXECD_WIRING_PASS,
    EXECD_WIRING_INTERPOSE,
};

enum execd_leftovers {
    EXECD_LEFTOVERS_STOP,
    EXECD_LEFTOVERS_KEEP,
};

/* What becomes of a job whose output passes `max_output_bytes`. */
enum execd_on_max_output {
    EXECD_MAX_OUTPUT_TRUNCATE,
    EXECD_MAX_OUTPUT_END,
};

/* What becomes of a job whose caller goes away. */
enum execd_disconnect {
    EXECD_DISCONNECT_CANCEL,
    EXECD_DISCONNECT_KEEP,
    EXECD_DISCONNECT_RECONNECT, /* with a daemon only */
};

/* Runs a job of an unconfined sandbox in another mount namespace, or not at all (status 125). */
struct execd_namespace {
    int mount_fd;
    int user_fd; /* a user namespace to join first, or -1 */
    bool set_ids;
    uid_t uid;
    gid_t gid;
};

#define EXECD_UMASK(mask) (01000U | ((uint32_t)(mask)&0777U))

struct execd_job_options {
    size_t size;            /* sizeof(struct execd_job_options) */
    const char *cwd;        /* NULL is where the host was when it opened the sandbox */
    const char *const *env; /* NAME=VALUE additions, ending with NULL */
    uint64_t timeout_ms;    /* 0 is none */
    int64_t drain_grace_ms;
    int64_t terminate_grace_ms;
    uint64_t max_output_bytes; /* for each stream; 0 caps capture at EXECD_CAPTURE_BYTES */

    struct execd_stream in, out, err;
    const void *input;
    size_t input_length;
    /* Called from execd_job_wait, with 1 for stdout or 2 for stderr. It may cancel the job, or free
     * it: the wait then returns -ECANCELED. */
    void (*on_output)(void *context, int stream, const char *data, size_t length);
    void *context;

    enum execd_notes notes;
    enum execd_wiring wiring;
    enum execd_leftovers leftovers;
    enum execd_disconnect on_disconnect;
    const char *name;      /* for notes and the audit file; NULL makes one up */
    const char *kept_hint; /* ends the note on kept leftovers: how to read and stop them */
    const char *cgroup;    /* a cgroup v2 directory for the job's processes */
    const struct execd_namespace *mount_namespace;

    uint16_t rows, columns; /* of the terminal; 0 is 24 by 80 */
    bool tty;               /* a pseudo-terminal of its own: `in` types, `out` gets the screen */
    bool background;        /* with a daemon: the job is listed as a background job */
    bool announce;          /* learn the pid: see execd_job_started */

    uint32_t umask;    /* EXECD_UMASK(022), say; 0 is the caller's, as it is when the job starts */
    bool ephemeral;    /* with a /tmp and a loopback of its own, and all its writes thrown away */
    bool preview;      /* the same, but its changes to the workdir are kept aside, to be applied */
    uint16_t reserved; /* 0. An older caller's padding is not zeroed, so this ends with none */
    const char *note;  /* the job's first note, from its caller */

    /* A job that passes one of these ends with EXECD_LIMIT. 0 is the profile's ceiling, or without
     * one a share of the machine for memory and processes, and no limit for the others. */
    uint64_t max_memory_bytes;    /* in use by the whole job */
    uint64_t max_cpu_ms;          /* of the whole job */
    uint64_t max_file_size_bytes; /* of each file */
    int max_processes;            /* at once, with each thread counted */
    enum execd_on_max_output on_max_output;

    /* The name of a session, which is made at first use. The job waits for that session's earlier
     * lines, and starts as the last of them ended, but for any `cwd` and `env`. `umask` counts only
     * for the first. */
    const char *session;

    /* For an ephemeral job: a new or empty directory, which gets what it has added or modified. */
    const char *save_changes;

    /* Further descriptors, from 3 up and ending with 0, which the job gets under the same numbers.
     * They stay the caller's. */
    const int *pass_fds;
};

/* Runs `line` to its end. The caller frees the result. `options` may be NULL. */
int execd_run(struct execd_sandbox *sandbox, const char *line,
              const struct execd_job_options *options, struct execd_result **result,
              struct execd_error *error);

/* These start a job and return at once. The options are copied, and one that cannot take effect is
 * refused. `argv` names a program, never a builtin. A script is opened by the caller, so it need
 * not be within the grants; `args` may be NULL. */
int execd_job_start(struct execd_sandbox *sandbox, const char *line,
                    const struct execd_job_options *options, struct execd_job **job,
                    struct execd_error *error);
int execd_job_start_argv(struct execd_sandbox *sandbox, const char *const *argv,
                         const struct execd_job_options *options, struct execd_job **job,
                         struct execd_error *error);
int execd_job_start_script(struct execd_sandbox *sandbox, const char *path, const char *const *args,
                           const struct execd_job_options *options, struct execd_job **job,
                           struct execd_error *error);
/* The same for a script that is already open. `path` becomes $0; `fd` stays the caller's. */
int execd_job_start_script_fd(struct execd_sandbox *sandbox, int fd, const char *path,
                              const char *const *args, const struct execd_job_options *options,
                              struct execd_job **job, struct execd_error *error);

/* Returns a descriptor that is readable when execd_job_wait has work to do, or -errno. It belongs
 * to the job: take it out of the event loop before execd_job_free. */
int execd_job_fd(struct execd_job *job);

/* Waits up to `timeout_ms` (-1 is forever, 0 not at all) for the job's end. Returns 0 with a result
 * that the caller frees, -EAGAIN while the job runs, or another -errno if the executor failed, and
 * the job is then over too. */
int execd_job_wait(struct execd_job *job, int timeout_ms, struct execd_result **result,
                   struct execd_error *error);

/* The same, but returns -EINTR once a signal handler has run, even one with SA_RESTART; the job
 * runs on. As for ppoll(), `mask` is the thread's signal mask during the wait, or NULL. */
int execd_job_pwait(struct execd_job *job, int timeout_ms, const sigset_t *mask,
                    struct execd_result **result, struct execd_error *error);

/* Any thread may make the next four calls until the job is freed, also while another waits for it.
 * They give -ESRCH once the job is over. */

/* Sends a signal to every process of the job. */
int execd_job_signal(struct execd_job *job, int signal);

/* Sends SIGTERM, and SIGKILL after the job's terminate grace, or after `grace_ms`. */
int execd_job_cancel(struct execd_job *job);
int execd_job_stop(struct execd_job *job, uint64_t grace_ms);

int execd_job_resize(struct execd_job *job, uint16_t rows, uint16_t columns);

struct execd_started {
    pid_t pid, pgid;     /* the shell's, as the host sees them */
    uint64_t started_us; /* since the epoch */
};

/* For a job with `announce`. Returns -EAGAIN until execd_job_wait has seen the job start: it has
 * entered its directory, and its line has been parsed. One that fails before that never starts. One
 * that has to wait in its session counts as started at once. */
int execd_job_started(const struct execd_job *job, struct execd_started *started);

/* Returns the job's name, which lasts as long as the job. */
const char *execd_job_name(const struct execd_job *job);

/* After a result with `kept_job`, the handle stands for the leftovers: their output goes to the
 * log, they can be signalled and stopped, and a second execd_job_wait gives their end. */

struct execd_log_chunk {
    uint64_t offset; /* of the first byte given: past the one asked for if bytes were dropped */
    size_t length;
    uint64_t total; /* bytes written to the log so far */
};

/* Reads the log, which keeps a head and a tail within EXECD_LOG_BYTES, and lasts until
 * execd_job_free. Once a read has reached the end, more output makes execd_job_fd readable. */
int execd_job_read_log(struct execd_job *job, uint64_t offset, void *data, size_t size,
                       struct execd_log_chunk *chunk);

/* A job that still runs is cancelled and waited for. Kept leftovers, and a job started with
 * EXECD_DISCONNECT_KEEP, run on until the sandbox is closed. NULL is ignored. */
void execd_job_free(struct execd_job *job);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#include <execd/daemon.h>
#include <execd/history.h>
#include <execd/policy.h>
#include <execd/session.h>
#include <execd/syntax.h>

#endif
