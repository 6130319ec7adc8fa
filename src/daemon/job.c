/* What the daemon adds to a job of the table: its client, its surroundings, and the frames that its
 * watchers get. */
#include <stdio.h>
#include <unistd.h>

#include "cgroup.h"
#include "server.h"

void job_set_owner(struct job *job, struct connection *owner)
{
    if (job->owner)
        TAILQ_REMOVE(&job->owner->owned, job, in_owner);
    job->owner = owner;
    if (owner)
        TAILQ_INSERT_TAIL(&owner->owned, job, in_owner);
}

int job_explain_lost(const struct job *job, struct execd_error *error)
{
    return error_set(error, EOWNERDEAD, "job %s is lost: the daemon that ran it died%s",
                     job->entry.id,
                     job->entry.running ? "; it still runs, and `stop` ends it" : "");
}

/* ---- Watchers ---- */

static void append_end(const struct job *job, struct connection *connection)
{
    struct buffer *out = &connection->out;
    struct execd_error error;

    if (job->entry.snapshot.state == EXECD_JOB_LOST) {
        job_explain_lost(job, &error);
        connection_append_failure(connection, &error);
    } else if (job->entry.failure) {
        connection_append_failure(connection, job->entry.failure);
    } else if (connection->plain) {
        size_t start = frame_begin(out, CHANNEL_EXIT);

        frame_append_number(out, (uint32_t)job->entry.snapshot.status, sizeof(uint32_t));
        frame_end(out, start);
    } else {
        buffer_append(out, job->end.data, job->end.length);
        out->failed |= job->end.failed || job->end.length == 0;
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

static void report_end(struct connection *connection, const struct job *job)
{
    const struct execd_result *result = job->entry.line;

    if (result && connection->role == ROLE_STARTER) {
        append_capture(&connection->out, STDOUT_FILENO, &result->out);
        append_capture(&connection->out, STDERR_FILENO, &result->err);
    }
    append_end(job, connection);
    if (!job->entry.running) {
        jobs_unwatch(&connection->watcher);
        connection_set_role(connection, ROLE_DRAINING);
    }
    connection_flush(connection);
    if (connection->plain)
        connection_close(connection);
}

void job_report_output(struct connection *connection)
{
    struct execd_log_chunk chunk;

    /* A read that finds nothing has the table tell us of the next output. */
    if (!connection->awaits_output ||
        jobs_read_log(connection->watcher.job, connection->seen_log_bytes, &(char){0}, 1, &chunk) <
            0 ||
        chunk.total <= connection->seen_log_bytes)
        return;
    connection->awaits_output = false;
    message_append(&connection->out, CHANNEL_OUTPUT, total_fields, &chunk.total, 0);
    connection_flush(connection);
}

static void report(struct jobs_watcher *watcher, enum jobs_news news)
{
    struct connection *connection = CONTAINER_OF(watcher, struct connection, watcher);

    if (news == JOBS_OUTPUT) {
        job_report_output(connection);
    } else if (news != JOBS_STARTED) {
        report_end(connection, job_of(watcher->job));
    } else if (!connection->plain) {
        message_append(&connection->out, CHANNEL_STARTED, started_fields,
                       &watcher->job->snapshot.started, 0);
        connection_flush(connection);
    }
}

void job_watch(struct job *job, struct connection *connection, enum role role)
{
    if (!job->entry.running) {
        append_end(job, connection);
        return;
    }
    connection->awaits_output = false;
    connection->watcher.hear = report;
    jobs_watch(&job->entry, &connection->watcher);
    connection_set_role(connection, role);
}

/* ---- The table's news ---- */

/* The table lets go of the result, so it is kept as a frame for those who attach later. */
static void keep_end(struct job *job)
{
    struct jobs_watcher *first = TAILQ_FIRST(&job->entry.watchers);
    bool only_plain =
        first && !TAILQ_NEXT(first, link) && CONTAINER_OF(first, struct connection, watcher)->plain;

    job->end.length = 0;
    if (job->entry.line && !only_plain)
        exited_append(&job->end, job->entry.line);
}

static void leave_cgroup(struct job *job)
{
    if (job->in_cgroup)
        cgroup_remove(server_of(job)->cgroup, job->entry.id);
    job->in_cgroup = false;
}

void job_hear(struct jobs_entry *entry, enum jobs_news news)
{
    struct job *job = job_of(entry);

    if (news == JOBS_STARTED && job->stored) {
        record_store(job, NULL); /* on failure, the earlier file still stands */
    } else if (news == JOBS_LINE_ENDED) {
        if (entry->snapshot.on_disconnect == EXECD_DISCONNECT_KEEP)
            job_set_owner(job, NULL);
        job->left_over = true;
        entry->keeping = JOBS_KEEP_DURABLY;
        record_store(job, NULL); /* they run either way, and a listing tries the token again */
        keep_end(job);
    } else if (news == JOBS_ENDED) {
        job_set_owner(job, NULL);
        leave_cgroup(job);
        if (entry->snapshot.state != EXECD_JOB_LOST)
            record_remove(job);
        /* `exec` gives out no id for a job that could not start, but has still to read why. */
        job->unlisted =
            entry->has_log && !entry->snapshot.started.pid && !job->left_over && job->token_file;
        if (job->unlisted)
            entry->keeping = JOBS_KEEP_BRIEFLY;
        keep_end(job);
    } else if (news == JOBS_FORGOTTEN) {
        leave_cgroup(job);
        record_remove(job);
        record_remove_token(job);
        buffer_free(&job->end);
    }
}

/* ---- The start ---- */

static bool is_terminal(struct execd_stream stream)
{
    return stream.kind == EXECD_STREAM_FD && isatty(stream.fd);
}

/* Once its caller had gone, such a job would take keys that are meant for another program. */
static int withhold_terminal(struct job_spec *spec, struct execd_error *error)
{
    struct execd_job_options *options = &spec->options;

    if (!options->background && options->on_disconnect == EXECD_DISCONNECT_CANCEL)
        return 0;
    for (size_t i = 0; i < job_passed_count(spec); i++) {
        if (isatty(job_passed_fd(spec, i)))
            return error_set(error, EINVAL,
                             "a job that can outlive its caller cannot be passed a terminal");
    }
    if (is_terminal(options->in) && options->tty)
        return error_set(error, EINVAL,
                         "a job that can outlive its caller cannot read the caller's terminal; "
                         "start it with --background --tty, and attach to it");
    if (is_terminal(options->in))
        options->in = (struct execd_stream){0};
    if (is_terminal(options->out) || is_terminal(options->err))
        options->wiring = EXECD_WIRING_INTERPOSE;
    return 0;
}

static int launch(struct job *job, struct job_spec spec, struct execd_error *error)
{
    struct execd_job_options *options = &spec.options;
    const char *id = job->entry.id, *cgroups = server_of(job)->cgroup;
    bool typed_on = options->tty && options->background && options->in.kind == EXECD_STREAM_DEFAULT;
    char hint[128], cgroup[PATH_MAX];

    options->announce |= job->entry.keeping == JOBS_KEEP_DURABLY;
    options->background = false;
    /* Should we die, nobody could reclaim it. */
    if (options->on_disconnect == EXECD_DISCONNECT_RECONNECT)
        options->on_disconnect = EXECD_DISCONNECT_CANCEL;
    if (!options->kept_hint && options->leftovers == EXECD_LEFTOVERS_KEEP) {
        snprintf(hint, sizeof(hint),
                 "read with `agent-sandbox logs %s`, end with `agent-sandbox stop %s`", id, id);
        options->kept_hint = hint;
    }
    if (cgroups) {
        int rc = cgroup_create(cgroups, id, cgroup, error);

        if (rc < 0)
            return rc;
        options->cgroup = cgroup;
        job->in_cgroup = true;
    }
    return jobs_start(&job->entry, &spec, typed_on, error);
}

int job_start(struct server *server, struct daemon_request *request, struct job **started,
              struct execd_error *error)
{
    struct job_spec spec = request->job;
    struct execd_job_options *options = &spec.options;
    int rc = withhold_terminal(&spec, error);

    if (rc < 0)
        return rc;
    struct jobs_entry *entry = jobs_add(&server->jobs, &spec);
    if (!entry)
        return error_no_memory(error);
    struct job *job = *started = job_of(entry);
    jobs_random_name(job->token, sizeof(job->token));
    job->token_file = request->store_token ? TOKEN_FILE_OWED : TOKEN_FILE_UNWANTED;
    if (entry->has_log || options->on_disconnect != EXECD_DISCONNECT_CANCEL)
        entry->keeping = JOBS_KEEP_DURABLY;
    else if (options->background || request->lease)
        entry->keeping = JOBS_KEEP_BRIEFLY;
    rc = entry->keeping == JOBS_KEEP_DURABLY ? record_store(job, error) : 0;
    if (rc == 0)
        rc = launch(job, spec, error);
    if (rc < 0)
        jobs_discard(entry);
    return rc;
}
