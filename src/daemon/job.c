/* A job's life in the daemon: its start, its states, and the events that its watchers get. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "api/backend.h"
#include "base/io.h"
#include "cgroup.h"
#include "server.h"

/* ---- States ---- */

static void cancel(struct job *job)
{
    execd_job_cancel(job->handle);
}

static void open_reconnect_window(struct job *job)
{
    static const struct timeval window = {EXECD_RECONNECT_WINDOW_MS / 1000,
                                          EXECD_RECONNECT_WINDOW_MS % 1000 * 1000L};

    if (event_add(&job->reconnect_window, &window) < 0)
        event_active(&job->reconnect_window, EV_TIMEOUT, 0);
}

/* An event with no row changes nothing, so there is no way back from cancelling. Any state may end
 * in EXECD_JOB_FINISHED. */
static const struct {
    enum execd_job_state from;
    enum job_event event;
    enum execd_job_state to;
    void (*action)(struct job *job);
} transitions[] = {
    {EXECD_JOB_RUNNING, EVENT_CLIENT_LOST, EXECD_JOB_ORPHANED, open_reconnect_window},
    {EXECD_JOB_RUNNING, EVENT_STOP, EXECD_JOB_CANCELLING, NULL},
    {EXECD_JOB_ORPHANED, EVENT_CLIENT_BACK, EXECD_JOB_RUNNING, NULL},
    {EXECD_JOB_ORPHANED, EVENT_WINDOW_CLOSED, EXECD_JOB_CANCELLING, cancel},
    {EXECD_JOB_ORPHANED, EVENT_STOP, EXECD_JOB_CANCELLING, NULL},
    /* The line ended before our cancellation reached it. */
    {EXECD_JOB_CANCELLING, EVENT_LEFTOVERS_KEPT, EXECD_JOB_CANCELLING, cancel},
};

void job_handle(struct job *job, enum job_event event)
{
    for (size_t i = 0; i < COUNT_OF(transitions); i++) {
        if (transitions[i].from != job->snapshot.state || transitions[i].event != event)
            continue;
        event_del(&job->reconnect_window);
        job->snapshot.state = transitions[i].to;
        if (transitions[i].action)
            transitions[i].action(job);
        return;
    }
}

static void on_window_closed(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    job_handle(context, EVENT_WINDOW_CLOSED);
}

void job_stop(struct job *job, int64_t grace_ms)
{
    job_handle(job, EVENT_STOP);
    if (grace_ms < 0)
        cancel(job);
    else
        execd_job_stop(job->handle, (uint64_t)grace_ms);
}

void job_set_owner(struct job *job, struct connection *owner)
{
    if (job->owner)
        TAILQ_REMOVE(&job->owner->owned, job, in_owner);
    job->owner = owner;
    if (owner)
        TAILQ_INSERT_TAIL(&owner->owned, job, in_owner);
}

void job_client_gone(struct job *job)
{
    job_set_owner(job, NULL);
    if (job->snapshot.on_disconnect == EXECD_DISCONNECT_RECONNECT)
        job_handle(job, EVENT_CLIENT_LOST);
    /* A stop that is under way keeps the grace that it was given. */
    else if (job->snapshot.on_disconnect == EXECD_DISCONNECT_CANCEL &&
             job->snapshot.state == EXECD_JOB_RUNNING)
        job_stop(job, -1);
}

/* ---- Watchers ---- */

static void append_end(const struct job *job, struct connection *connection)
{
    struct buffer *out = &connection->out;

    if (job->failure) {
        connection_append_failure(connection, job->failure);
    } else if (connection->plain) {
        size_t start = frame_begin(out, CHANNEL_EXIT);

        frame_append_number(out, (uint32_t)job->snapshot.status, sizeof(uint32_t));
        frame_end(out, start);
    } else {
        buffer_append(out, job->end.data, job->end.length);
        out->failed |= job->end.failed || job->end.length == 0;
    }
}

void job_watch(struct job *job, struct connection *connection, enum role role)
{
    if (job->snapshot.state == EXECD_JOB_FINISHED) {
        append_end(job, connection);
        return;
    }
    connection->job = job;
    connection->awaits_output = false;
    TAILQ_INSERT_TAIL(&job->watchers, connection, in_job);
    connection_set_role(connection, role);
}

void job_unwatch(struct connection *connection)
{
    if (connection->job)
        TAILQ_REMOVE(&connection->job->watchers, connection, in_job);
    connection->job = NULL;
}

void job_report_output(struct job *job)
{
    struct connection *watcher;

    TAILQ_FOREACH (watcher, &job->watchers, in_job) {
        struct execd_log_chunk chunk;

        /* A read that finds nothing has the library wake us at the next output. */
        if (!watcher->awaits_output || !job->has_log ||
            execd_job_read_log(job->handle, watcher->seen_log_bytes, &(char){0}, 1, &chunk) < 0 ||
            chunk.total <= watcher->seen_log_bytes)
            continue;
        watcher->awaits_output = false;
        message_append(&watcher->out, CHANNEL_OUTPUT, total_fields, &chunk.total, 0);
        connection_flush(watcher);
    }
}

static void report_start(struct job *job)
{
    struct execd_started started;
    struct connection *watcher;

    if (job->snapshot.started.pid || execd_job_started(job->handle, &started) < 0)
        return;
    job->snapshot.started = started;
    if (job->stored)
        record_store(job, NULL); /* on failure, the earlier file still stands */
    TAILQ_FOREACH (watcher, &job->watchers, in_job) {
        if (watcher->plain)
            continue;
        message_append(&watcher->out, CHANNEL_STARTED, started_fields, &started, 0);
        connection_flush(watcher);
    }
}

static void append_capture(struct buffer *out, int stream, const struct execd_output *output)
{
    size_t head = output->dropped ? output->head_length : output->length;

    if (head)
        frame_append_data(out, (struct frame_data){stream, 0, output->data, head});
    if (output->dropped)
        frame_append_data(out, (struct frame_data){stream, head + output->dropped,
                                                   output->data + head, output->length - head});
}

/* `result` is NULL after a failure. */
static void report_end(struct job *job, const struct execd_result *result)
{
    struct connection *watcher, *next;
    struct connection *first = TAILQ_FIRST(&job->watchers);
    bool only_plain = first && first->plain && !TAILQ_NEXT(first, in_job);
    bool last = !result || !result->kept_job;

    job->end.length = 0;
    if (result && !only_plain)
        exited_append(&job->end, result);
    TAILQ_FOREACH_SAFE (watcher, &job->watchers, in_job, next) {
        if (result && watcher->role == ROLE_STARTER) {
            append_capture(&watcher->out, STDOUT_FILENO, &result->out);
            append_capture(&watcher->out, STDERR_FILENO, &result->err);
        }
        append_end(job, watcher);
        if (last) {
            job_unwatch(watcher);
            connection_set_role(watcher, ROLE_DRAINING);
        }
        connection_flush(watcher);
        if (watcher->plain)
            connection_close(watcher);
    }
}

/* ---- The end ---- */

static void release_surroundings(struct job *job)
{
    io_close(&job->input_fd);
    if (job->in_cgroup)
        cgroup_remove(job->server->cgroup, job->id);
}

static void take_status(struct job *job, const struct execd_result *result)
{
    job->snapshot.status = result->status;
    job->snapshot.signal = result->signal;
    job->snapshot.outcome = result->outcome;
}

static void take_failure(struct job *job, const struct execd_error *error)
{
    take_status(job, &(struct execd_result){.status = EXECD_STATUS_FAULT});
    job->failure = malloc(sizeof(*error));
    if (!job->failure)
        return;
    *job->failure = *error;
    job->snapshot.failure = job->failure->message;
}

static void keep_leftovers(struct job *job, const struct execd_result *result)
{
    /* A foreground job's caller is about to leave. A background job's has already said what is to
     * happen when it does. */
    if (!job->snapshot.background) {
        job_set_owner(job, NULL);
        job->snapshot.on_disconnect = EXECD_DISCONNECT_KEEP;
        job_handle(job, EVENT_CLIENT_BACK);
    } else if (job->has_log) {
        /* Nobody need be listening, so a failure of the line would otherwise go unseen. */
        take_status(job, result);
        job->line_decides = true;
    }
    job->snapshot.background = job->has_log = true;
    job->keeping = KEEP_DURABLY;
    record_store(job, NULL); /* they run either way, and a listing tries the token again */
    job_handle(job, EVENT_LEFTOVERS_KEPT);
    report_end(job, result);
    job_report_output(job);
}

static void finish(struct job *job, struct execd_result *result, const struct execd_error *error)
{
    struct server *server = job->server;

    event_del(&job->progress); /* first: its descriptor is no longer this job's */
    job_set_owner(job, NULL);
    job->snapshot.state = EXECD_JOB_FINISHED;
    if (!result) {
        take_failure(job, error);
    } else if (job->line_decides && result->outcome != EXECD_CANCELLED) {
        result->status = job->snapshot.status;
        result->signal = job->snapshot.signal;
        result->outcome = job->snapshot.outcome;
    } else {
        take_status(job, result);
    }
    release_surroundings(job);
    report_end(job, result);
    event_del(&job->reconnect_window);
    record_retire(job);
    if (server->description.closing && server->running_count == 0)
        event_base_loopexit(server->base, NULL);
}

static void on_progress(evutil_socket_t fd, short events, void *context)
{
    struct job *job = context;
    struct execd_result *result = NULL;
    struct execd_error error;
    int rc = execd_job_wait(job->handle, 0, &result, &error);

    (void)fd, (void)events;
    report_start(job);
    if (rc == -EAGAIN)
        job_report_output(job);
    else if (rc == 0 && result->kept_job)
        keep_leftovers(job, result);
    else
        finish(job, rc == 0 ? result : NULL, &error);
    execd_result_free(result);
}

/* ---- The start ---- */

static int launch(struct job *job, const struct request *request,
                  const struct execd_job_options *options, struct execd_error *error)
{
    struct server *server = job->server;
    int rc;

    if (request->command)
        rc = execd_job_start(server->sandbox, request->command, options, &job->handle, error);
    else if (request->argv)
        rc = execd_job_start_argv(server->sandbox, request->argv, options, &job->handle, error);
    else
        rc = execd_job_start_script_fd(server->sandbox, request->script_fd, request->script,
                                       request->args, options, &job->handle, error);
    if (rc < 0)
        return rc;
    evtimer_assign(&job->reconnect_window, server->base, on_window_closed, job);
    /* The backend's own descriptor, since execd_job_fd would make an epoll set for each job. */
    event_assign(&job->progress, server->base, job->handle->fd, EV_READ | EV_PERSIST, on_progress,
                 job);
    if (event_add(&job->progress, NULL) == 0)
        return 0;
    execd_job_stop(job->handle, 0);
    return error_system(error, ENOMEM, "the daemon cannot follow the job");
}

static bool is_terminal(struct execd_stream stream)
{
    return stream.kind == EXECD_STREAM_FD && isatty(stream.fd);
}

/* Once its caller had gone, such a job would take keys that are meant for another program. */
static int withhold_terminal(struct execd_job_options *options, struct execd_error *error)
{
    if (!options->background && options->on_disconnect == EXECD_DISCONNECT_CANCEL)
        return 0;
    if (is_terminal(options->in) && options->tty)
        return error_set(error, EINVAL,
                         "a job that can outlive its caller cannot read the caller's terminal; "
                         "start it with --background --tty, and attach to it");
    if (is_terminal(options->in))
        options->in.kind = EXECD_STREAM_DEFAULT;
    if (is_terminal(options->out) || is_terminal(options->err))
        options->wiring = EXECD_WIRING_INTERPOSE;
    return 0;
}

static int surround_and_launch(struct job *job, const struct request *request,
                               struct execd_error *error)
{
    struct execd_job_options options = request->options;
    char hint[128], cgroup[PATH_MAX];
    int input[2] = {-1, -1};

    options.name = job->id;
    options.announce |= job->keeping == KEEP_DURABLY;
    options.background = false;
    if (options.on_disconnect == EXECD_DISCONNECT_RECONNECT)
        options.on_disconnect =
            EXECD_DISCONNECT_CANCEL; /* should we die, nobody could reclaim it */
    if (!options.kept_hint && options.leftovers == EXECD_LEFTOVERS_KEEP) {
        snprintf(hint, sizeof(hint),
                 "read with `agent-sandbox logs %s`, end with `agent-sandbox stop %s`", job->id,
                 job->id);
        options.kept_hint = hint;
    }
    if (job->server->cgroup) {
        int rc = cgroup_create(job->server->cgroup, job->id, cgroup, error);

        if (rc < 0)
            return rc;
        options.cgroup = cgroup;
        job->in_cgroup = true;
    }
    if (options.tty && job->snapshot.background && options.in.kind == EXECD_STREAM_DEFAULT) {
        int rc = io_pipe(input);

        if (rc < 0)
            return error_system(error, rc, "cannot create the job's input");
        options.in = (struct execd_stream){EXECD_STREAM_FD, input[0]};
        job->input_fd = input[1];
    }
    int rc = launch(job, request, &options, error);
    io_close(&input[0]);
    return rc;
}

int job_start(struct server *server, struct request *request, struct job **started,
              struct execd_error *error)
{
    int rc = withhold_terminal(&request->options, error);

    if (rc < 0)
        return rc;
    struct job *job = record_create(server, request);
    if (!job)
        return error_no_memory(error);
    rc = job->keeping == KEEP_DURABLY ? record_store(job, error) : 0;
    if (rc == 0)
        rc = surround_and_launch(job, request, error);
    if (rc == 0) {
        *started = job;
        return 0;
    }
    release_surroundings(job);
    job->keeping = KEEP_NOT;
    record_retire(job);
    return rc;
}
