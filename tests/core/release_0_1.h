/* The declarations of release 0.1.0, without their comments. Never edit them. */
#ifndef TESTS_CORE_RELEASE_0_1_H
#define TESTS_CORE_RELEASE_0_1_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#define EXECD_STATUS_FAILURE 1
#define EXECD_STATUS_SYNTAX 2
#define EXECD_STATUS_TIMEOUT 124
#define EXECD_STATUS_FAULT 125
#define EXECD_STATUS_CANNOT_RUN 126
#define EXECD_STATUS_NOT_FOUND 127
#define EXECD_STATUS_SIGNAL 128
#define EXECD_DRAIN_GRACE_MS 2000
#define EXECD_TERMINATE_GRACE_MS 200
#define EXECD_NO_GRACE (-1)
#define EXECD_LAUNCH_BURST 4
#define EXECD_LAUNCH_INTERVAL_MS 500
#define EXECD_CAPTURE_BYTES ((uint64_t)16 << 20)
#define EXECD_LOG_BYTES ((uint64_t)8 << 20)
#define EXECD_UNLIMITED UINT64_MAX
#define EXECD_MAX_LINE_BYTES ((size_t)1 << 20)
#define EXECD_MAX_STAGES 128
struct execd_error {
    int code;
    char message[1020];
};
const char *execd_version(void);
char *execd_quote(const char *text);
struct execd_sandbox;
enum execd_isolation {
    EXECD_ISOLATION_DEFAULT,
    EXECD_ISOLATION_NAMESPACES,
    EXECD_ISOLATION_LANDLOCK,
};
struct execd_sandbox_options {
    size_t size;
    const char *profile;
    const char *workdir;
    const char *const *allow;
    const char *const *read;
    const char *const *env;
    const char *const *allow_domains;
    const uint16_t *open_ports;
    const uint16_t *connect_ports;
    const char *const *closed;
    const char *audit;
    const char *helper_dir;
    enum execd_isolation isolation;
    bool unconfined;
    bool single_job;
};
int execd_sandbox_open(const struct execd_sandbox_options *options, struct execd_sandbox **sandbox,
                       struct execd_error *error);
void execd_sandbox_close(struct execd_sandbox *sandbox);
enum execd_outcome {
    EXECD_EXITED,
    EXECD_SIGNALED,
    EXECD_TIMED_OUT,
    EXECD_SYNTAX_ERROR,
    EXECD_CANCELLED,
};
const char *execd_outcome_name(enum execd_outcome outcome);
struct execd_output {
    const char *data;
    size_t length;
    size_t head_length;
    uint64_t dropped;
};
struct execd_stage {
    const char *const *argv;
    const char *policy;
    int status;
    bool interposed;
    uint64_t duration_us;
};
struct execd_denial {
    const char *kind;
    const char *subject;
    const char *reason;
};
struct execd_leftover {
    const char *command;
    pid_t pid;
};
struct execd_result {
    int status;
    int signal;
    enum execd_outcome outcome;
    bool truncated;
    struct execd_output out, err;
    const char *const *notes;
    const struct execd_denial *const *denials;
    const struct execd_leftover *const *leftovers;
    const char *kept_job;
    const char *cwd;
    uint64_t started_us;
    uint64_t duration_us;
    uint64_t user_us;
    uint64_t system_us;
    uint64_t peak_memory_bytes;
    const struct execd_stage *const *stages;
    uint64_t stage_count;
};
void execd_result_free(struct execd_result *result);
char *execd_result_json(const struct execd_result *result);
struct execd_job;
enum execd_stream_kind {
    EXECD_STREAM_DEFAULT,
    EXECD_STREAM_FD,
    EXECD_STREAM_CALLBACK,
    EXECD_STREAM_LOG,
};
struct execd_stream {
    enum execd_stream_kind kind;
    int fd;
};
enum execd_notes {
    EXECD_NOTES_STDERR,
    EXECD_NOTES_REPORT,
};
enum execd_wiring {
    EXECD_WIRING_PASS,
    EXECD_WIRING_INTERPOSE,
};
enum execd_leftovers {
    EXECD_LEFTOVERS_STOP,
    EXECD_LEFTOVERS_KEEP,
};
enum execd_disconnect {
    EXECD_DISCONNECT_CANCEL,
    EXECD_DISCONNECT_KEEP,
    EXECD_DISCONNECT_RECONNECT,
};
struct execd_namespace {
    int mount_fd;
    int user_fd;
    bool set_ids;
    uid_t uid;
    gid_t gid;
};
struct execd_job_options {
    size_t size;
    const char *cwd;
    const char *const *env;
    uint64_t timeout_ms;
    int64_t drain_grace_ms;
    int64_t terminate_grace_ms;
    uint64_t max_output_bytes;
    struct execd_stream in, out, err;
    const void *input;
    size_t input_length;
    void (*on_output)(void *context, int stream, const char *data, size_t length);
    void *context;
    enum execd_notes notes;
    enum execd_wiring wiring;
    enum execd_leftovers leftovers;
    enum execd_disconnect on_disconnect;
    const char *name;
    const char *kept_hint;
    const char *cgroup;
    const struct execd_namespace *mount_namespace;
    uint16_t rows, columns;
    bool tty;
    bool background;
    bool announce;
};
int execd_run(struct execd_sandbox *sandbox, const char *line,
              const struct execd_job_options *options, struct execd_result **result,
              struct execd_error *error);
int execd_job_start(struct execd_sandbox *sandbox, const char *line,
                    const struct execd_job_options *options, struct execd_job **job,
                    struct execd_error *error);
int execd_job_start_argv(struct execd_sandbox *sandbox, const char *const *argv,
                         const struct execd_job_options *options, struct execd_job **job,
                         struct execd_error *error);
int execd_job_start_script(struct execd_sandbox *sandbox, const char *path, const char *const *args,
                           const struct execd_job_options *options, struct execd_job **job,
                           struct execd_error *error);
int execd_job_start_script_fd(struct execd_sandbox *sandbox, int fd, const char *path,
                              const char *const *args, const struct execd_job_options *options,
                              struct execd_job **job, struct execd_error *error);
int execd_job_fd(struct execd_job *job);
int execd_job_wait(struct execd_job *job, int timeout_ms, struct execd_result **result,
                   struct execd_error *error);
int execd_job_signal(struct execd_job *job, int signal);
int execd_job_cancel(struct execd_job *job);
int execd_job_stop(struct execd_job *job, uint64_t grace_ms);
int execd_job_resize(struct execd_job *job, uint16_t rows, uint16_t columns);
struct execd_started {
    pid_t pid, pgid;
    uint64_t started_us;
};
int execd_job_started(const struct execd_job *job, struct execd_started *started);
const char *execd_job_name(const struct execd_job *job);
struct execd_log_chunk {
    uint64_t offset;
    size_t length;
    uint64_t total;
};
int execd_job_read_log(struct execd_job *job, uint64_t offset, void *data, size_t size,
                       struct execd_log_chunk *chunk);
void execd_job_free(struct execd_job *job);
#define EXECD_RECONNECT_WINDOW_MS 5000
#define EXECD_DAEMON_CAPTURE_BYTES ((uint64_t)64 << 20)
int execd_sandbox_connect(const char *socket_path, struct execd_sandbox **sandbox,
                          struct execd_error *error);
const char *execd_job_token(const struct execd_job *job);
#define EXECD_ATTACH_RECLAIM 1U
int execd_job_attach(struct execd_sandbox *sandbox, const char *id, const char *token,
                     unsigned flags, struct execd_job **job, struct execd_error *error);
int execd_job_open_input(struct execd_job *job, struct execd_error *error);
enum execd_job_state {
    EXECD_JOB_RUNNING,
    EXECD_JOB_ORPHANED,
    EXECD_JOB_CANCELLING,
    EXECD_JOB_FINISHED,
    EXECD_JOB_LOST,
};
const char *execd_job_state_name(enum execd_job_state state);
struct execd_snapshot {
    const struct execd_snapshot *next;
    const char *json;
    const char *id;
    const char *command;
    enum execd_job_state state;
    enum execd_disconnect on_disconnect;
    bool background, tty;
    struct execd_started started;
    uint64_t log_bytes;
    int status, signal;
    enum execd_outcome outcome;
    const char *failure;
};
int execd_daemon_status(struct execd_sandbox *sandbox, const char *id, const char *token,
                        struct execd_snapshot **snapshot, struct execd_error *error);
int execd_daemon_jobs(struct execd_sandbox *sandbox, struct execd_snapshot **list,
                      struct execd_error *error);
void execd_snapshot_free(struct execd_snapshot *list);
struct execd_daemon_info {
    const struct execd_sandbox_options *options;
    const char *directory;
    const char *digest;
    const char *state_directory;
    pid_t pid;
    uint64_t max_jobs;
};
int execd_daemon_describe(struct execd_sandbox *sandbox, struct execd_daemon_info **info,
                          struct execd_error *error);
void execd_daemon_info_free(struct execd_daemon_info *info);
int execd_daemon_down(struct execd_sandbox *sandbox, bool force, struct execd_error *error);
int execd_namespace_fetch(const char *socket_path, struct execd_namespace *served,
                          struct execd_error *error);

#endif
