/* The library's side of a daemon's socket. Each call and each job has a connection to itself, so
 * threads share nothing but a spare connection and the lease. */
#ifndef PROTOCOL_CLIENT_H
#define PROTOCOL_CLIENT_H

#include <pthread.h>
#include <stdatomic.h>

#include "api/backend.h"
#include "protocol/messages.h"
#include "protocol/request.h"

enum {
    CLIENT_PATIENCE_S = 30, /* for a reply; a job may take any time */
    CLIENT_TOKEN_BYTES = 65,
};

struct client {
    struct execd_sandbox sandbox;
    char *path;
    bool store_tokens;   /* for the program's job commands; set before any job starts */
    atomic_int spare_fd; /* a connection between requests, or -1 */
    pthread_mutex_t lease_lock;
    int lease_fd;
    char lease[CLIENT_TOKEN_BYTES];
};

extern const struct backend client_backend;

/* Returns a blocking connection, or -errno. */
int client_dial(const char *path, struct execd_error *error);

/* Gives -ENOTSUP for a sandbox that is not a daemon's. */
int client_of(struct execd_sandbox *sandbox, struct client **client, struct execd_error *error);
void client_close(struct execd_sandbox *sandbox);

int client_list_sessions(struct execd_sandbox *sandbox, struct session_list *list,
                         struct execd_error *error);
int client_end_session(struct execd_sandbox *sandbox, const char *name, struct execd_error *error);

/* One request and its reply. Start it with all but the first three fields zeroed. */
struct call {
    struct daemon_request request;
    int fds[FRAME_MAX_FDS];
    size_t fd_count;
    struct client *client;
    int fd;
    struct frame frame; /* the daemon's latest */
};

/* Sends the request and reads the first frame of the answer; call_next reads another. A refusal is
 * a failure. call_end must follow in any case, and keeps the connection for reuse if `reusable`. */
int call_begin(struct client *client, struct call *call, struct execd_error *error);
int call_next(struct call *call, struct execd_error *error);
void call_end(struct call *call, bool reusable);

/* Reads the current frame, which must be the reply. */
int call_reply(struct call *call, const struct field *fields, void *record, struct arena *arena,
               struct execd_error *error);

/* grants_change, whole or in halves. The first gives -EINPROGRESS while the daemon asks its user,
 * until `call->fd` is readable. The second takes what the first returned, and waits for that. */
int client_change_grants(struct execd_sandbox *sandbox, const struct grant_change *change,
                         struct grant_reply *reply, struct execd_error *error);
int client_grants_begin(struct execd_sandbox *sandbox, const struct grant_change *change,
                        struct call *call, struct execd_error *error);
int client_grants_end(struct call *call, int rc, struct grant_reply *reply,
                      struct execd_error *error);

/* execd_held_accept, done by the daemon. */
int client_accept_held(struct execd_sandbox *sandbox, const char *const *names,
                       struct execd_error *error);

/* Words the failure of frame_read, or the refusal that the frame holds. Otherwise returns 0. */
int client_check(int rc, const struct frame *frame, struct execd_error *error);
int client_garbled(struct execd_error *error);

/* Sends frames in full. */
int client_send(int fd, const struct buffer *frames, const int *fds, size_t fd_count);

/* Takes over a connection that is between requests. */
void client_recycle(struct client *client, int fd);

/* Gives the token of the connection that shows this process's presence, made on first use. */
int client_lease(struct client *client, char token[CLIENT_TOKEN_BYTES], struct execd_error *error);

/* Parses a reply or CHANNEL_JOB. */
int client_snapshot(const struct frame *frame, struct execd_snapshot *snapshot, struct arena *arena,
                    struct execd_error *error);

#endif
