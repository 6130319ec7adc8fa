#include "session.h"

#include <bsd/stdlib.h>
#include <execd/syntax.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/error.h"
#include "base/io.h"
#include "base/utf8.h"
#include "cli/agent.h"

void session_init(struct session *session)
{
    TAILQ_INIT(&session->jobs);
    /* A client restarts a server that has died, and the model's old ids must not name new jobs. */
    session->next_name = arc4random();
}

/* ---- Input ---- */

static void close_input(struct session_job *job)
{
    if (job->input_event) {
        int fd = event_get_fd(job->input_event);

        event_free(job->input_event);
        close(fd);
    }
    if (job->input)
        evbuffer_free(job->input);
    job->input_event = NULL;
    job->input = NULL;
}

/* Returns 0, or -errno after closing the input. */
static int feed(struct session_job *job)
{
    int rc = 0;

    if (evbuffer_get_length(job->input) &&
        evbuffer_write(job->input, event_get_fd(job->input_event)) < 0 && errno != EAGAIN)
        rc = -errno;
    bool more = evbuffer_get_length(job->input) > 0;
    if (rc == 0 && more && event_add(job->input_event, NULL) < 0)
        rc = -ENOMEM;
    if (rc < 0 || (!more && job->input_closing))
        close_input(job);
    return rc;
}

static void on_input_room(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    feed(context);
}

/* Returns the end that the job reads, or -errno. */
static int open_input(struct session_job *job)
{
    int fds[2];
    int rc = io_pipe(fds);

    if (rc < 0)
        return rc;
    job->input = evbuffer_new();
    job->input_event = event_new(job->session->base, fds[1], EV_WRITE, on_input_room, job);
    if (job->input && job->input_event && fcntl(fds[1], F_SETFL, O_NONBLOCK) == 0)
        return fds[0];
    io_close_all(fds, job->input_event ? 1 : 2);
    return -ENOMEM;
}

int session_write(struct session_job *job, const char *data, size_t length, bool last,
                  struct execd_error *error)
{
    if (!job->handle)
        return error_set(error, EPIPE, "job %s has finished", job->id);
    if (!job->input || job->input_closing)
        return error_set(error, EPIPE,
                         "the input of job %s is closed; it stays open only for a command that is "
                         "run with `background`, and with `tty` or no `stdin`",
                         job->id);
    if (evbuffer_get_length(job->input) + length > SESSION_INPUT_BYTES)
        return error_set(error, ENOBUFS, "job %s is not reading, and at most %d MiB wait for it",
                         job->id, SESSION_INPUT_BYTES >> 20);
    if (length && evbuffer_add(job->input, data, length) < 0)
        return error_no_memory(error);
    job->input_closing = last;
    int rc = feed(job);
    return rc < 0 ? error_system(error, rc, "cannot write to job %s", job->id) : 0;
}

/* ---- Output ---- */

static void on_output(void *context, int stream, const char *data, size_t length)
{
    struct session_job *job = context;

    capture_append(stream == STDOUT_FILENO ? &job->out : &job->err, job->session->overflow, data,
                   length);
    window_append(&job->log, SESSION_LOG_BYTES, data, length);
}

static void tell_watches(struct session_job *job)
{
    for (struct session_watch *watch = LIST_FIRST(&job->watches), *next; watch; watch = next) {
        next = LIST_NEXT(watch, link);
        watch->changed(watch);
    }
}

static void on_tap(evutil_socket_t fd, short what, void *context)
{
    struct session_job *job = context;

    (void)fd, (void)what;
    tap_read(job->tap, on_output, job);
    tell_watches(job);
}

/* Without a `result`, a keeper may still be writing. */
static void release_tap(struct session_job *job, const struct execd_result *result)
{
    struct session *session = job->session;

    while (!tap_read(job->tap, on_output, job) && result)
        continue;
    if (result && !result->kept_job && !session->spare_tap) {
        tap_disconnect(job->tap);
        session->spare_tap = job->tap;
    } else {
        tap_close(job->tap);
    }
    job->tap = NULL;
}

static void take_leftover_output(struct session_job *job, const char *data,
                                 const struct execd_log_chunk *chunk)
{
    struct overflow *overflow = job->session->overflow;
    uint64_t missed = chunk->offset - job->leftover_offset;

    if (missed) {
        char gap[64];
        int length = snprintf(gap, sizeof(gap), "\n[... %" PRIu64 " bytes dropped ...]\n", missed);

        window_skip(&job->log, missed);
        capture_append(&job->later, overflow, gap, (size_t)length);
    }
    window_append(&job->log, SESSION_LOG_BYTES, data, chunk->length);
    capture_append(&job->later, overflow, data, chunk->length);
    job->leftover_offset = chunk->offset + chunk->length;
}

/* Done only on demand, so that a talkative leftover costs the server nothing. */
void session_catch_up(struct session_job *job)
{
    char bytes[64 * 1024];
    struct execd_log_chunk chunk;

    if (!job->handle || !job->line)
        return;
    for (size_t turns = 2 * (EXECD_LOG_BYTES / sizeof(bytes)); turns; turns--) {
        if (execd_job_read_log(job->handle, job->leftover_offset, bytes, sizeof(bytes), &chunk) <
                0 ||
            chunk.length == 0)
            return;
        take_leftover_output(job, bytes, &chunk);
    }
}

/* ---- Ends ---- */

static void release_handle(struct session_job *job)
{
    if (job->event)
        event_free(job->event);
    job->event = NULL;
    close_input(job);
    execd_job_free(job->handle);
    job->handle = NULL;
}

static void free_job(struct session_job *job)
{
    tap_close(job->tap); /* first, or the keeper could wait for us to read */
    release_handle(job);
    TAILQ_REMOVE(&job->session->jobs, job, link);
    capture_free(&job->out, job->session->overflow);
    capture_free(&job->err, job->session->overflow);
    capture_free(&job->later, job->session->overflow);
    buffer_free(&job->log.bytes);
    execd_result_free(job->line);
    execd_result_free(job->leftovers);
    free(job->failure);
    free(job->id);
    free(job);
}

static void forget_oldest(struct session *session)
{
    struct session_job *job;

    TAILQ_FOREACH (job, &session->jobs, link) {
        if (!job->handle) {
            free_job(job);
            session->finished--;
            return;
        }
    }
}

static void take_end(struct session_job *job, struct execd_result *result, const char *failure)
{
    struct session *session = job->session;

    if (job->tap)
        release_tap(job, result);
    if (result && !job->line && result->kept_job) {
        job->line = result;
        if (job->stopping)
            execd_job_cancel(job->handle);
        event_active(job->event, EV_READ, 0);
        return;
    }
    session_catch_up(job);
    *(job->line ? &job->leftovers : &job->line) = result;
    if (!result)
        job->failure = strdup(failure);
    if (job->listed && session->finished == SESSION_MAX_FINISHED)
        forget_oldest(session);
    release_handle(job);
    overflow_close(session->overflow, job->out.file);
    overflow_close(session->overflow, job->err.file);
    overflow_close(session->overflow, job->later.file);
    session->finished += job->listed;
    session->running--;
}

static void on_job(evutil_socket_t fd, short what, void *context)
{
    struct session_job *job = context;
    struct session *session = job->session;
    struct execd_result *result = NULL;
    struct execd_error error;
    int rc = execd_job_wait(job->handle, 0, &result, &error);

    (void)fd, (void)what;
    if (rc != -EAGAIN)
        take_end(job, rc == 0 ? result : NULL, error.message);
    tell_watches(job);
    if (!job->handle && !job->listed)
        free_job(job);
    if (session->running == 0)
        session->on_idle(session);
}

void session_stop(struct session_job *job, uint64_t grace_ms)
{
    job->stopping = true;
    if (job->handle)
        execd_job_stop(job->handle, grace_ms); /* it fails only for a job that is ending anyway */
}

void session_stop_all(struct session *session)
{
    struct session_job *job;

    TAILQ_FOREACH (job, &session->jobs, link)
        session_stop(job, EXECD_TERMINATE_GRACE_MS);
}

void session_free(struct session *session)
{
    session_stop_all(session);
    for (struct session_job *job = TAILQ_FIRST(&session->jobs), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        free_job(job);
    }
    tap_close(session->spare_tap);
}

/* ---- Starting ---- */

/* A daemon takes no environment, so the line sets the variables itself. One with a syntax error
 * goes as it is, to be reported in its own columns. */
static void write_remote_line(const char *command, struct buffer *line)
{
    struct execd_listing *listing = NULL;

    if (execd_check(command, &listing, NULL) == 0 && !listing->syntax_error) {
        buffer_append_string(line, "export");
        for (const char *const *variable = agent_unattended; *variable; variable++)
            buffer_printf(line, " %s", *variable);
        buffer_append_string(line, "; ");
    }
    execd_listing_free(listing);
    buffer_append_string(line, command);
}

static int launch(struct session_job *job, const struct session_request *request, int input_fd,
                  struct execd_error *error)
{
    struct session *session = job->session;
    struct buffer line = {0};
    char name[24];
    struct execd_job_options options = {
        .size = sizeof(options),
        .cwd = request->cwd,
        .timeout_ms = request->timeout_ms,
        .max_output_bytes = EXECD_UNLIMITED,
        .in = {input_fd < 0 ? EXECD_STREAM_DEFAULT : EXECD_STREAM_FD, input_fd},
        .input = input_fd < 0 ? request->input : NULL,
        .input_length = input_fd < 0 ? request->input_length : 0,
        .notes = request->background ? EXECD_NOTES_STDERR : EXECD_NOTES_REPORT,
        .leftovers = EXECD_LEFTOVERS_KEEP,
        .name = name,
        .kept_hint = "read_job gives its output and stop_job ends it",
        .tty = request->tty,
        .background = session->remote, /* which ties leftovers to this process too */
    };

    job->tap = session->spare_tap;
    session->spare_tap = NULL;
    int rc = tap_connect(&job->tap, session->base, &options, on_tap, job);
    if (rc < 0)
        return error_system(error, rc, "cannot make a pipe for the output");
    snprintf(name, sizeof(name), "%08" PRIx32, session->next_name++);
    if (session->remote)
        write_remote_line(request->command, &line);
    const char *text = session->remote ? buffer_string(&line) : request->command;
    rc = line.failed ? error_no_memory(error)
                     : execd_job_start(session->sandbox, text, &options, &job->handle, error);
    buffer_free(&line);
    return rc;
}

static int set_going(struct session_job *job, const struct session_request *request,
                     struct execd_error *error)
{
    /* A daemon would hold a terminal's input open for `attach`, unless it is given one. */
    bool piped = request->open_input || request->tty;
    int input_fd = piped ? open_input(job) : -1;

    if (piped && input_fd < 0)
        return error_system(error, input_fd, "cannot make the job's input");
    int rc = launch(job, request, input_fd, error);
    io_close(&input_fd);
    if (rc < 0)
        return rc;
    int fd = execd_job_fd(job->handle);
    if (fd < 0)
        return error_system(error, fd, "cannot watch the job");
    job->id = strdup(execd_job_name(job->handle));
    job->event = event_new(job->session->base, fd, EV_READ | EV_PERSIST, on_job, job);
    if (!job->id || !job->event || event_add(job->event, NULL) < 0)
        return error_no_memory(error);
    if (piped)
        return session_write(job, request->input, request->input_length, !request->open_input,
                             error);
    return 0;
}

int session_start(struct session *session, const struct session_request *request,
                  struct session_job **started, struct execd_error *error)
{
    if (session->running == SESSION_MAX_RUNNING)
        return error_set(error, EAGAIN, "at most %d jobs run at once; stop one with stop_job",
                         SESSION_MAX_RUNNING);
    struct session_job *job = calloc(1, sizeof(*job));
    if (!job)
        return error_no_memory(error);
    job->session = session;
    TAILQ_INSERT_TAIL(&session->jobs, job, link);
    size_t length = strnlen(request->command, sizeof(job->command) - 1);
    memcpy(job->command, request->command, length - utf8_unfinished(request->command, length));

    int rc = set_going(job, request, error);
    if (rc < 0) {
        session_stop(job, 0);
        free_job(job);
        return rc;
    }
    session->running++;
    *started = job;
    return 0;
}

struct session_job *session_find(const struct session *session, const char *id)
{
    struct session_job *job;

    TAILQ_FOREACH (job, &session->jobs, link) {
        if (job->listed && strcmp(job->id, id) == 0)
            break;
    }
    return job;
}
