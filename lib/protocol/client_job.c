/* A daemon's job behind the public job calls. Its connection carries only events and commands that
 * have no reply, so it is readable exactly when execd_job_wait has work to do. */
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/io.h"
#include "protocol/client.h"

struct capture {
    struct buffer bytes;
    size_t head_length;
    uint64_t dropped;
};

struct client_job {
    struct execd_job job;
    struct client *client;
    struct arena arena;
    struct ticket ticket;
    struct execd_started started;
    struct frame frame;
    struct capture captures[2];
    bool bound;           /* freeing the handle cancels the job */
    atomic_bool finished; /* its last result has come, and the connection is between requests */
    bool broken;
};

static struct client_job *job_of(const struct execd_job *job)
{
    return CONTAINER_OF(job, struct client_job, job);
}

static void destroy(struct client_job *job)
{
    if (job->finished)
        client_recycle(job->client, io_take(&job->job.fd));
    io_close(&job->job.fd);
    frame_free(&job->frame);
    for (size_t i = 0; i < COUNT_OF(job->captures); i++)
        buffer_free(&job->captures[i].bytes);
    arena_free(&job->arena);
    free(job);
}

/* ---- Starting and attaching ---- */

static int read_ticket(struct client_job *job, struct call *call, struct execd_error *error)
{
    struct execd_snapshot snapshot;
    int rc;

    if (call->request.op == OP_RUN) {
        rc = call_reply(call, ticket_fields, &job->ticket, &job->arena, error);
        return rc == 0 && !(job->ticket.id && job->ticket.token) ? client_garbled(error) : rc;
    }
    rc = client_snapshot(&call->frame, &snapshot, &job->arena, error);
    if (rc < 0)
        return rc;
    job->started = snapshot.started;
    job->ticket = (struct ticket){snapshot.id, arena_strdup(&job->arena, call->request.token)};
    return job->ticket.token ? 0 : error_no_memory(error);
}

static int open_job(struct client *client, struct call *call, bool leased,
                    struct execd_job **handle, struct execd_error *error)
{
    char lease[CLIENT_TOKEN_BYTES];
    int rc = leased ? client_lease(client, lease, error) : 0;

    if (rc < 0)
        return rc;
    struct client_job *job = malloc(sizeof(*job));
    if (!job)
        return error_no_memory(error);
    *job = (struct client_job){.job = job_of_sandbox(&client->sandbox), .client = client};
    call->request.lease = leased ? lease : NULL;
    rc = call_begin(client, call, error);
    call->request.lease = NULL;
    if (rc == 0)
        rc = read_ticket(job, call, error);
    if (rc == 0) {
        job->job.fd = io_take(&call->fd);
        *handle = &job->job;
    } else {
        destroy(job);
    }
    call_end(call, false);
    return rc;
}

static size_t list_descriptors(const struct job_spec *spec, int *fds)
{
    const struct execd_stream streams[] = {spec->options.in, spec->options.out, spec->options.err};
    size_t count = 0;

    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        if (streams[i].kind == EXECD_STREAM_FD)
            fds[count++] = streams[i].fd;
    }
    for (size_t i = 0; i < job_passed_count(spec); i++)
        fds[count++] = job_passed_fd(spec, i);
    if (spec->script)
        fds[count++] = spec->script_fd;
    if (spec->has_save_fd)
        fds[count++] = spec->save_fd;
    return count;
}

/* The daemon has a current directory of its own, so it is given an absolute path. */
static int resolve_cwd(const char **cwd, char path[PATH_MAX], struct execd_error *error)
{
    if (*cwd && **cwd == '/')
        return 0;
    if (!*cwd && !getcwd(path, PATH_MAX))
        return error_system(error, errno, "cannot name the current directory");
    if (*cwd && !realpath(*cwd, path))
        return error_system(error, errno, "cannot enter %s", *cwd);
    *cwd = path;
    return 0;
}

static int start_job(struct execd_sandbox *sandbox, const struct job_spec *spec,
                     struct execd_job **job, struct execd_error *error)
{
    const struct execd_job_options *options = &spec->options;
    struct client *client = CONTAINER_OF(sandbox, struct client, sandbox);
    struct call call = {.request = {.job = *spec, .store_token = client->store_tokens}};
    char cwd[PATH_MAX];
    bool kept = options->on_disconnect == EXECD_DISCONNECT_KEEP;
    bool leased = !kept && (options->background || options->on_disconnect);

    FIELDS_EACH (field, job_fields) {
        if (field->type & FIELD_EMBEDDED && field_is_set(field, spec))
            return error_set(error, EINVAL, "a request to a daemon cannot carry %s", field->name);
    }
    call.fd_count = list_descriptors(spec, call.fds);
    int rc = resolve_cwd(&call.request.job.options.cwd, cwd, error);
    if (rc == 0)
        rc = open_job(client, &call, leased, job, error);
    if (rc == 0)
        job_of(*job)->bound = !kept && !options->background;
    return rc;
}

int execd_job_attach(struct execd_sandbox *sandbox, const char *id, const char *token,
                     unsigned flags, struct execd_job **job, struct execd_error *error)
{
    bool reclaim = flags & EXECD_ATTACH_RECLAIM;
    struct call call = {.request = {.op = OP_ATTACH,
                                    .id = id,
                                    .token = token,
                                    .reclaim = reclaim,
                                    .even_lost = flags & EXECD_ATTACH_LOST}};
    struct client *client;

    if (!id || !token || !job || flags & ~(EXECD_ATTACH_RECLAIM | EXECD_ATTACH_LOST))
        return error_set(error, EINVAL, "execd_job_attach needs an id, a token and known flags");
    *job = NULL;
    int rc = client_of(sandbox, &client, error);
    return rc < 0 ? rc : open_job(client, &call, reclaim, job, error);
}

/* ---- Events ---- */

static int take_data(struct client_job *job, struct execd_error *error)
{
    struct frame_data data;

    if (!frame_parse_data(&job->frame, &data) || data.stream < 1 || data.stream > 2)
        return client_garbled(error);
    struct capture *capture = &job->captures[data.stream - 1];
    if (!capture->dropped && data.offset > capture->bytes.length) {
        capture->head_length = capture->bytes.length;
        capture->dropped = data.offset - capture->bytes.length;
    }
    buffer_append(&capture->bytes, data.bytes, data.length);
    return capture->bytes.failed ? error_no_memory(error) : 0;
}

static int take_result(struct client_job *job, struct execd_result **result,
                       struct execd_error *error)
{
    struct result_storage *storage = result_create();

    if (!storage)
        return error_no_memory(error);
    struct execd_output *outputs[] = {&storage->result.out, &storage->result.err};
    int rc = exited_read(&job->frame.payload, &storage->result, &storage->arena, error);
    for (size_t i = 0; rc == 0 && i < COUNT_OF(outputs); i++) {
        struct capture *capture = &job->captures[i];
        size_t length = capture->bytes.length;

        *outputs[i] = (struct execd_output){
            arena_copy(&storage->arena, length ? capture->bytes.data : "", length), length,
            capture->dropped ? capture->head_length : length, capture->dropped};
        rc = outputs[i]->data ? 0 : error_no_memory(error);
        buffer_free(&capture->bytes);
        capture->dropped = 0;
    }
    if (rc < 0) {
        execd_result_free(&storage->result);
        return rc;
    }
    job->bound = false;
    job->finished = !storage->result.kept_job;
    *result = &storage->result;
    return 0;
}

static int take_event(struct client_job *job, struct execd_result **result,
                      struct execd_error *error)
{
    switch (frame_channel(&job->frame)) {
    case CHANNEL_STARTED:
        return fields_read(started_fields, &job->frame.payload, &job->started, NULL, error);
    case CHANNEL_DATA:
        return take_data(job, error);
    case CHANNEL_EXITED:
        return take_result(job, result, error);
    case CHANNEL_OUTPUT: /* it has done its work by making the descriptor readable */
        return 0;
    default:
        return client_garbled(error);
    }
}

static int step(struct execd_job *handle, bool block, struct execd_result **result,
                struct execd_error *error)
{
    struct client_job *job = job_of(handle);

    *result = NULL;
    for (int flags = block ? 0 : MSG_DONTWAIT; !*result; flags = MSG_DONTWAIT) {
        int rc = frame_read(handle->fd, &job->frame, flags);

        if (rc == -EAGAIN || rc == -EINTR)
            return -EAGAIN;
        rc = client_check(rc, &job->frame, error);
        if (rc == 0)
            rc = take_event(job, result, error);
        frame_reset(&job->frame);
        job->broken = rc < 0;
        if (rc < 0)
            return rc;
    }
    return 0;
}

/* ---- Commands ---- */

static int send_and_free(struct execd_job *job, struct buffer *frame)
{
    int rc = job_of(job)->finished ? -ESRCH : client_send(job->fd, frame, NULL, 0);

    buffer_free(frame);
    return rc == -EPIPE ? -ESRCH : rc;
}

static int send_message(struct execd_job *job, enum channel channel, const struct field *fields,
                        const void *record)
{
    struct buffer frame = {0};

    message_append(&frame, channel, fields, record, 0);
    return send_and_free(job, &frame);
}

static int signal_job(struct execd_job *job, int signal)
{
    struct buffer frame = {0};

    if (signal < 1 || signal >= NSIG)
        return -EINVAL;
    frame_append(&frame, CHANNEL_SIGNAL, &(char){(char)signal}, 1);
    return send_and_free(job, &frame);
}

static int stop_job(struct execd_job *job, int64_t grace_ms)
{
    return send_message(job, CHANNEL_STOP, stop_fields, &grace_ms);
}

static int resize_job(struct execd_job *job, uint16_t rows, uint16_t columns)
{
    return send_message(job, CHANNEL_RESIZE, window_fields, &(struct window){rows, columns});
}

static int job_started(const struct execd_job *job, struct execd_started *started)
{
    if (!job_of(job)->started.pid)
        return -EAGAIN;
    *started = job_of(job)->started;
    return 0;
}

static const char *job_name(const struct execd_job *job)
{
    return job_of(job)->ticket.id;
}

const char *execd_job_token(const struct execd_job *job)
{
    return job && job->backend == &client_backend ? job_of(job)->ticket.token : NULL;
}

static struct call call_about(const struct client_job *job, enum operation op)
{
    return (struct call){.request = {.op = op, .id = job->ticket.id, .token = job->ticket.token}};
}

static int read_log(struct execd_job *handle, uint64_t offset, void *bytes, size_t size,
                    struct execd_log_chunk *chunk)
{
    struct client_job *job = job_of(handle);
    struct call call = call_about(job, OP_LOG);
    struct frame_data data;

    call.request.offset = offset;
    call.request.size = size;
    int rc = call_begin(job->client, &call, NULL);
    if (rc == 0 && (!frame_parse_data(&call.frame, &data) || data.length > size))
        rc = client_garbled(NULL);
    if (rc == 0) {
        *chunk = (struct execd_log_chunk){.offset = data.offset, .length = data.length};
        if (data.length)
            memcpy(bytes, data.bytes, data.length);
        rc = call_next(&call, NULL);
    }
    if (rc == 0)
        rc = call_reply(&call, total_fields, &chunk->total, NULL, NULL);
    call_end(&call, rc == 0);
    /* If this cannot be sent, the job's end is on its way, and wakes the caller as well. */
    if (rc == 0 && chunk->offset + chunk->length >= chunk->total)
        send_message(handle, CHANNEL_OUTPUT, total_fields, &chunk->total);
    return rc;
}

int execd_job_open_input(struct execd_job *job, struct execd_error *error)
{
    if (!execd_job_token(job))
        return error_set(error, ENOTSUP, "this call needs a daemon's job");
    struct call call = call_about(job_of(job), OP_INPUT);
    int rc = call_begin(job_of(job)->client, &call, error);
    if (rc == 0)
        rc = call.frame.fd_count == 1 ? io_take(&call.frame.fds[0]) : client_garbled(error);
    call_end(&call, rc >= 0);
    return rc;
}

static void free_job(struct execd_job *handle, bool inherited)
{
    struct client_job *job = job_of(handle);

    if (inherited)
        job->finished = false; /* the connection is not for this process to use again */
    else if (job->bound && !job->broken && stop_job(handle, -1) == 0) {
        struct execd_result *result = NULL;

        while (step(handle, true, &result, NULL) == -EAGAIN)
            continue;
        execd_result_free(result);
    }
    destroy(job);
}

const struct backend client_backend = {
    .start = start_job,
    .step = step,
    .signal = signal_job,
    .stop = stop_job,
    .resize = resize_job,
    .started = job_started,
    .name = job_name,
    .read_log = read_log,
    .free_job = free_job,
    .list_sessions = client_list_sessions,
    .end_session = client_end_session,
    .change_grants = client_change_grants,
    .close = client_close,
};
