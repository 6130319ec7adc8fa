/* The daemon: a libevent host of one embedded sandbox. Nothing in it blocks on a client. */
#ifndef DAEMON_SERVER_H
#define DAEMON_SERVER_H

#include <execd/policy.h>

#include "jobs/jobs.h"
#include "listener.h"
#include "protocol/messages.h"
#include "protocol/request.h"
#include "store.h"

enum {
    SERVER_DEFAULT_MAX_JOBS = 1024,
    SERVER_MAX_FINISHED_JOBS = 256,
    SERVER_MAX_IDLE_CONNECTIONS = 1024,
    SERVER_MAX_WATCHERS = 2048, /* leases and attached callers */
    SERVER_REQUEST_PATIENCE_S = 10,
    JOB_TOKEN_BYTES = 33,
};

TAILQ_HEAD(connection_list, connection);
TAILQ_HEAD(job_list, job);

struct server {
    struct event_base *base;
    struct execd_sandbox *sandbox;
    struct description description;
    struct store store;
    struct listener listener, namespace_listener;
    struct event accepting, serving_namespace;
    int namespace_fds[2]; /* mount, and user or -1 */
    int reserve_fd;       /* given up to turn a client away when descriptors have run out */
    int ask_fd;           /* as in the options */
    size_t consent_count; /* questions that wait */
    char digest[32];
    const char *cgroup;

    struct connection_list idle, busy; /* oldest first */
    size_t idle_count, max_idle;
    size_t busy_count, watcher_count, max_watchers;

    struct jobs_table jobs;

    struct arena scratch; /* for one request */
    struct event stop_signals[3], check, parent_gone;
    timer_t waker;
    bool has_waker;
    bool detached; /* another subcommand forked it */
};

struct server_options {
    struct execd_sandbox_options sandbox;
    const char *socket_path; /* NULL with socket activation */
    const char *namespace_socket_path;
    const char *cgroup;
    uint64_t max_jobs;
    bool private_mount_namespace;
    int parent_fd; /* a pidfd: the daemon ends with that process. Or -1 */
    int ready_fd;  /* gets a byte once the daemon serves, and has let go of its streams. Or -1 */
    int ask_fd;    /* takes questions to the user: see base/question.h. Or -1 */
};

/* Runs the daemon to its end. Returns an exit status, after printing why if that is not 0. */
int server_run(const struct server_options *options);

/* False for the names of the built-in profiles, and for NULL. */
bool server_profile_is_file(const char *profile);

/* The policy that the daemon's options give now, with the saved grants. */
int server_load_policy(const struct server *server, struct execd_policy **policy,
                       struct execd_error *error);

/* Call when the saved grants may have changed, so that `up` still finds the daemon unchanged. */
void server_renew_digest(struct server *server);

/* Stops every job, and ends the event loop after the last. */
void server_shut_down(struct server *server);

/* ---- Connections ---- */

enum role {
    ROLE_IDLE,     /* it owes a request */
    ROLE_STARTER,  /* it gets the events of the job that it started, and the captured output */
    ROLE_WATCHER,  /* it gets the events of a job that it attached to */
    ROLE_LEASE,    /* it shows a client's presence */
    ROLE_DRAINING, /* it has the end of a job still to read, and is idle after that */
    ROLE_ASKER,    /* its request waits for the user's consent */
    ROLE_MOURNER,  /* it waits for the daemon's end */
};

struct connection {
    struct server *server;
    int fd;
    enum role role;
    bool plain; /* it knows only the exit, error and signal channels */
    struct event readable, writable, patience;
    struct frame frame;
    struct buffer out;
    size_t out_sent;
    TAILQ_ENTRY(connection) in_server;

    struct jobs_watcher watcher;
    bool awaits_output;
    uint64_t seen_log_bytes;

    struct consent *consent;
    struct job_list owned; /* the jobs that lose their client when it closes */
    char lease[JOB_TOKEN_BYTES];
};

/* A listener's event callback. */
void connection_accept(evutil_socket_t fd, short events, void *context);

/* Returns the next admitted peer of either listener, or -1. */
int connection_next_peer(struct server *server, const struct listener *listener);

/* Sends a peer an error frame, and closes `fd`. */
void connection_turn_away(int fd, const char *reason);

/* Sends what has been appended to `out`, now or when the client has room. It never closes the
 * connection, so it is safe while walking a list. */
void connection_flush(struct connection *connection);

void connection_set_role(struct connection *connection, enum role role);
void connection_append_failure(struct connection *connection, const struct execd_error *error);
void connection_close(struct connection *connection);

/* Acts on the connection's frame. On failure the caller reports `error` and closes it. */
int dispatch_frame(struct connection *connection, struct execd_error *error);

/* ---- Jobs ---- */

enum token_file {
    TOKEN_FILE_UNWANTED,
    TOKEN_FILE_OWED,
    TOKEN_FILE_WRITTEN,
};

struct job {
    struct jobs_entry entry;
    char token[JOB_TOKEN_BYTES];
    struct connection *owner;
    TAILQ_ENTRY(job) in_owner;
    bool stored; /* it has a record in the store */
    enum token_file token_file;
    bool in_cgroup;
    bool unlisted;
    bool left_over;    /* its line has ended, and left processes that were kept */
    bool traced;       /* it is lost, but we know whether it still runs */
    struct buffer end; /* the CHANNEL_EXITED frame of a finished job */
};

static inline struct job *job_of(struct jobs_entry *entry)
{
    return (struct job *)entry;
}

static inline struct server *server_of(const struct job *job)
{
    return CONTAINER_OF(job->entry.table, struct server, jobs);
}

int job_start(struct server *server, struct daemon_request *request, struct job **started,
              struct execd_error *error);

/* For jobs_table.hear. */
void job_hear(struct jobs_entry *entry, enum jobs_news news);

/* Returns -EOWNERDEAD. */
int job_explain_lost(const struct job *job, struct execd_error *error);

/* `owner` may be NULL. */
void job_set_owner(struct job *job, struct connection *owner);

/* The connection gets the job's events from now on; for a finished job, its end at once. */
void job_watch(struct job *job, struct connection *connection, enum role role);

/* Tells a watcher who asked that the log has grown, or has the job wake us when it does. */
void job_report_output(struct connection *connection);

/* ---- Consent ---- */

int consent_change_grants(struct connection *connection, struct daemon_request *request,
                          struct job *job, struct execd_error *error);
int consent_accept_held(struct connection *connection, struct daemon_request *request,
                        struct job *job, struct execd_error *error);

/* Withdraws the connection's question, if it has one. */
void consent_drop(struct connection *connection);

/* An execd_ask_fn. */
void consent_pass_on(void *server, const char *job_name, const char *question, int answer_fd);

/* ---- Records ---- */

/* Writes the token's file, if the starter asked for one. Call before the id is shown to anyone. */
int record_store_token(struct job *job, struct execd_error *error);
void record_remove_token(struct job *job);

/* Notes a running job on disk, so that the next daemon can say that it is lost. */
int record_store(struct job *job, struct execd_error *error);
void record_remove(struct job *job);
void record_load_lost(struct server *server);

#endif
