/* What each request and each command does. */
#include <signal.h>

#include "server.h"

typedef int operation_fn(struct connection *connection, struct daemon_request *request,
                         struct job *job, struct execd_error *error);

static int reply(struct connection *connection, const struct field *fields, const void *record)
{
    message_append(&connection->out, CHANNEL_REPLY, fields, record, 0);
    return 0;
}

static void append_snapshot(struct connection *connection, enum channel channel, struct job *job)
{
    size_t start = frame_begin(&connection->out, channel);

    fields_append_json(&connection->out, snapshot_to_json(jobs_snapshot(&job->entry)));
    frame_end(&connection->out, start);
}

/* In a time that says nothing of where they differ. */
static bool secret_matches(const char *secret, const char *given)
{
    size_t length = strlen(secret);
    int difference = 0;

    if (strlen(given) != length)
        return false;
    for (size_t i = 0; i < length; i++)
        difference |= secret[i] ^ given[i];
    return difference == 0;
}

/* The connection whose closing means that the client has gone: its lease, or else this one. */
static int find_owner(struct connection *connection, const char *lease, struct connection **owner,
                      struct execd_error *error)
{
    struct connection *holder;

    *owner = connection;
    if (!lease)
        return 0;
    TAILQ_FOREACH (holder, &connection->server->busy, in_server) {
        if (holder->role == ROLE_LEASE && secret_matches(holder->lease, lease)) {
            *owner = holder;
            return 0;
        }
    }
    return error_set(error, ESTALE, "that lease is closed, or is not this daemon's");
}

static int check_room_to_watch(const struct server *server, struct execd_error *error)
{
    if (server->watcher_count < server->max_watchers)
        return 0;
    return error_set(error, EBUSY, "the daemon is at its limit of %zu leases and attached clients",
                     server->max_watchers);
}

static int check_room_to_run(const struct server *server, struct execd_error *error)
{
    size_t limit = server->description.info.max_jobs;

    if (server->description.closing)
        return error_set(error, ESHUTDOWN, "the daemon is shutting down");
    /* A result that its client has not read holds memory, so its job still counts. */
    if (server->jobs.running_count >= limit || server->busy_count - server->watcher_count >= limit)
        return error_set(error, EBUSY,
                         "the daemon is at its limit of %zu jobs at once (serve --max-jobs)",
                         limit);
    return 0;
}

static int run(struct connection *connection, struct daemon_request *request, struct job *job,
               struct execd_error *error)
{
    struct connection *owner = NULL;
    int rc = check_room_to_run(connection->server, error);

    if (rc == 0)
        rc = find_owner(connection, request->lease, &owner, error);
    if (rc == 0)
        rc = job_start(connection->server, request, &job, error);
    if (rc < 0)
        return rc;
    job_set_owner(job, owner);
    job_watch(job, connection, ROLE_STARTER);
    if (!connection->plain)
        reply(connection, ticket_fields, &(struct ticket){job->entry.id, job->token});
    return 0;
}

static int reclaim(struct connection *connection, const struct daemon_request *request,
                   struct job *job, struct execd_error *error)
{
    struct connection *owner;
    int rc = find_owner(connection, request->lease, &owner, error);

    if (job->entry.snapshot.state == EXECD_JOB_CANCELLING)
        return error_set(error, ECANCELED, "job %s is being cancelled, which cannot be undone",
                         job->entry.id);
    if (rc == 0 && job->entry.snapshot.state == EXECD_JOB_ORPHANED) {
        job_set_owner(job, owner);
        jobs_client_back(&job->entry);
    }
    return rc;
}

/* The snapshot and the subscription are one step of the loop, so no event falls between them. */
static int attach(struct connection *connection, struct daemon_request *request, struct job *job,
                  struct execd_error *error)
{
    int rc = check_room_to_watch(connection->server, error);

    if (rc == 0 && request->reclaim)
        rc = reclaim(connection, request, job, error);
    if (rc < 0)
        return rc;
    /* Not worth a search here. */
    job->entry.snapshot.ports = job->entry.snapshot.closed_ports = NULL;
    append_snapshot(connection, CHANNEL_REPLY, job);
    job_watch(job, connection, ROLE_WATCHER);
    return 0;
}

static int status(struct connection *connection, struct daemon_request *request, struct job *job,
                  struct execd_error *error)
{
    (void)request, (void)error;
    jobs_find_ports(job->entry.table, &job->entry);
    append_snapshot(connection, CHANNEL_REPLY, job);
    return 0;
}

static int read_log(struct connection *connection, struct daemon_request *request, struct job *job,
                    struct execd_error *error)
{
    size_t size = MIN(request->size, FRAME_MAX_DATA_BYTES);
    char *bytes = arena_alloc(&connection->server->scratch, size + 1);
    struct execd_log_chunk chunk = {0};
    int rc = bytes ? jobs_read_log(&job->entry, request->offset, bytes, size, &chunk) : -ENOMEM;

    if (rc < 0)
        return error_system(error, rc, "cannot read the log of job %s", job->entry.id);
    frame_append_data(&connection->out, (struct frame_data){0, chunk.offset, bytes, chunk.length});
    return reply(connection, total_fields, &chunk.total);
}

/* The client gets the pipe itself, so a job that does not read slows that client and not us. */
static int open_input(struct connection *connection, struct daemon_request *request,
                      struct job *job, struct execd_error *error)
{
    struct buffer *out = &connection->out;

    (void)request;
    if (job->entry.input_fd < 0)
        return error_set(
            error, ENOTTY,
            "job %s takes no input: only a running background job with a terminal does",
            job->entry.id);
    reply(connection, empty_fields, NULL);
    ssize_t sent = frame_send_some(connection->fd, out->data, out->length, &job->entry.input_fd, 1);
    if (sent < 0) {
        out->length = 0;
        return error_system(error, (int)sent, "cannot pass the input of job %s", job->entry.id);
    }
    connection->out_sent = (size_t)sent;
    return 0;
}

static int list_jobs(struct connection *connection, struct daemon_request *request, struct job *job,
                     struct execd_error *error)
{
    struct jobs_entry *entry;

    (void)request, (void)error;
    jobs_find_ports(&connection->server->jobs, NULL);
    TAILQ_FOREACH (entry, &connection->server->jobs.all, in_all) {
        job = job_of(entry);
        if (job->unlisted)
            continue;
        /* Only now can the id of a foreground job be known, so most never cost a file. */
        record_store_token(job, NULL);
        append_snapshot(connection, CHANNEL_JOB, job);
    }
    return reply(connection, empty_fields, NULL);
}

static int list_sessions(struct connection *connection, struct daemon_request *request,
                         struct job *job, struct execd_error *error)
{
    struct execd_session *sessions;
    int rc = execd_session_list(connection->server->jobs.sandbox, &sessions, error);

    (void)request, (void)job;
    for (const struct execd_session *each = sessions; each; each = each->next)
        message_append(&connection->out, CHANNEL_SESSION, session_fields, each, 0);
    execd_session_list_free(sessions);
    return rc < 0 ? rc : reply(connection, empty_fields, NULL);
}

static int end_session(struct connection *connection, struct daemon_request *request,
                       struct job *job, struct execd_error *error)
{
    const char *name = request->job.options.session;
    int rc = name ? execd_session_end(connection->server->jobs.sandbox, name, error)
                  : error_set(error, EINVAL, "this request needs \"session\"");

    (void)job;
    return rc < 0 ? rc : reply(connection, empty_fields, NULL);
}

static int grant_lease(struct connection *connection, struct daemon_request *request,
                       struct job *job, struct execd_error *error)
{
    int rc = check_room_to_watch(connection->server, error);

    (void)request, (void)job;
    if (rc < 0)
        return rc;
    jobs_random_name(connection->lease, sizeof(connection->lease));
    connection_set_role(connection, ROLE_LEASE);
    return reply(connection, ticket_fields, &(struct ticket){.token = connection->lease});
}

static int describe(struct connection *connection, struct daemon_request *request, struct job *job,
                    struct execd_error *error)
{
    struct server *server = connection->server;
    struct description description = server->description;

    (void)request, (void)job;
    if (grants_add_to_options(server->sandbox, &server->scratch, &description.options) < 0)
        return error_no_memory(error);
    if (message_append(&connection->out, CHANNEL_REPLY, description_fields, &description, 0))
        return 0;
    return error_set(error, E2BIG, "the daemon's options do not fit in a frame");
}

static int go_down(struct connection *connection, struct daemon_request *request, struct job *job,
                   struct execd_error *error)
{
    struct server *server = connection->server;
    size_t count = server->jobs.running_count;

    (void)job;
    if (count && !request->force && !server->description.closing)
        return error_set(error, EBUSY, "%zu %s still running; `down --force` stops %s", count,
                         count == 1 ? "job is" : "jobs are", count == 1 ? "it" : "them");
    connection_set_role(connection, ROLE_MOURNER);
    server_shut_down(server);
    return reply(connection, empty_fields, NULL);
}

static const struct {
    operation_fn *perform;
    bool needs_token;
} operations[] = {
    [OP_RUN] = {run, false},
    [OP_ATTACH] = {attach, true},
    [OP_STATUS] = {status, true},
    [OP_LOG] = {read_log, true},
    [OP_INPUT] = {open_input, true},
    [OP_JOBS] = {list_jobs, false},
    [OP_LEASE] = {grant_lease, false},
    [OP_INFO] = {describe, false},
    [OP_DOWN] = {go_down, false},
    [OP_SESSIONS] = {list_sessions, false},
    [OP_END_SESSION] = {end_session, false},
    [OP_GRANT] = {consent_change_grants, false},
    [OP_REVOKE] = {consent_change_grants, false},
    [OP_GRANTS] = {consent_change_grants, false},
    [OP_ACCEPT] = {consent_accept_held, false},
};

static int authorize(struct server *server, const struct daemon_request *request,
                     struct job **found, struct execd_error *error)
{
    if (!request->id || !request->token)
        return error_set(error, EINVAL, "this request needs \"id\" and \"token\"");
    struct job *job = *found = job_of(jobs_find(&server->jobs, request->id));
    if (!job)
        return error_set(error, ENOENT, "the daemon has no job %.80s", request->id);
    if (!secret_matches(job->token, request->token))
        return error_set(error, EACCES, "job %s needs the token that its starter was given",
                         job->entry.id);
    if (job->entry.snapshot.state == EXECD_JOB_LOST && request->op != OP_STATUS &&
        !(request->even_lost && job->traced))
        return job_explain_lost(job, error);
    return 0;
}

static int take_request(struct connection *connection, struct execd_error *error)
{
    struct server *server = connection->server;
    struct arena_mark mark = arena_mark(&server->scratch);
    struct daemon_request request;
    struct job *job = NULL;
    int rc = request_read(&connection->frame, &server->scratch, &request, error);

    connection->plain = request.version != PROTOCOL_VERSION;
    if (rc == 0 && operations[request.op].needs_token)
        rc = authorize(server, &request, &job, error);
    if (rc == 0)
        rc = operations[request.op].perform(connection, &request, job, error);
    if (connection->role == ROLE_IDLE)
        connection_set_role(connection, ROLE_IDLE); /* its time for a request starts afresh */
    arena_release(&server->scratch, mark);
    return rc;
}

/* ---- Commands to the connection's job ---- */

static int take_signal(struct connection *connection, struct execd_error *error)
{
    const struct buffer *payload = &connection->frame.payload;
    int number = payload->length == 1 ? (unsigned char)payload->data[0] : 0;
    bool basic = number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT ||
                 number == SIGKILL;

    if (connection->plain && !basic)
        return error_set(error, EINVAL, "a signal is one byte: INT, TERM, HUP, QUIT or KILL");
    if (number < 1 || number >= NSIG)
        return error_set(error, EINVAL, "a signal is one byte, from 1 to %d", NSIG - 1);
    if (connection->watcher.job->handle)
        execd_job_signal(connection->watcher.job->handle, number);
    return 0;
}

static int take_stop(struct connection *connection, struct execd_error *error)
{
    int64_t grace_ms = -1;
    int rc = fields_read(stop_fields, &connection->frame.payload, &grace_ms, NULL, error);

    if (rc == 0)
        jobs_stop(connection->watcher.job, grace_ms);
    return rc;
}

static int take_resize(struct connection *connection, struct execd_error *error)
{
    struct window window = {0};
    int rc = fields_read(window_fields, &connection->frame.payload, &window, NULL, error);

    if (rc == 0 && connection->watcher.job->handle)
        execd_job_resize(connection->watcher.job->handle, window.rows, window.columns);
    return rc;
}

static int take_output_wish(struct connection *connection, struct execd_error *error)
{
    int rc = fields_read(total_fields, &connection->frame.payload, &connection->seen_log_bytes,
                         NULL, error);

    connection->awaits_output = rc == 0;
    job_report_output(connection);
    return rc;
}

static const struct {
    enum channel channel;
    int (*take)(struct connection *connection, struct execd_error *error);
} commands[] = {
    {CHANNEL_SIGNAL, take_signal},
    {CHANNEL_STOP, take_stop},
    {CHANNEL_RESIZE, take_resize},
    {CHANNEL_OUTPUT, take_output_wish},
};

int dispatch_frame(struct connection *connection, struct execd_error *error)
{
    int channel = frame_channel(&connection->frame);

    if (channel == CHANNEL_REQUEST && connection->role == ROLE_IDLE)
        return take_request(connection, error);
    if (connection->frame.fd_count)
        return error_set(error, EPROTO, "descriptors may come only with a request");
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if ((int)commands[i].channel != channel || (connection->plain && channel != CHANNEL_SIGNAL))
            continue;
        /* Without a job, the command has crossed the news of the job's end. */
        return connection->watcher.job ? commands[i].take(connection, error) : 0;
    }
    return error_set(error, EPROTO, "a client may not send channel %d", channel);
}
