/* A job of an embedded sandbox: the host's end of a lane. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "api/embedded.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/io.h"
#include "policy/caller.h"
#include "policy/git_settings.h"
#include "process/spool.h"

struct embedded_job {
    struct execd_job base; /* its `fd` is the lane, or -1 once the job is over */
    struct embedded *sandbox;
    struct execd_started started; /* `pid` is 0 until it is announced */
    uint64_t epoch;
    int log_fd;
    bool watching_log;
    bool runs_on; /* without its handle */
    char name[];
};

static int check_options(const struct embedded *sandbox, const struct execd_job_options *options,
                         struct execd_error *error)
{
    const struct execd_namespace *space = options->mount_namespace;

    if (options->on_disconnect == EXECD_DISCONNECT_RECONNECT)
        return error_set(error, EINVAL, "only a daemon's jobs can be reconnected to");
    if (options->background)
        return error_set(error, EINVAL, "only a daemon has background jobs");
    if (space && sandbox->policy->isolation != POLICY_UNCONFINED)
        return error_set(error, EINVAL, "only an unconfined job can join a mount namespace");
    if (space && space->mount_fd < 0)
        return error_set(error, EBADF, "the mount namespace's descriptor is not open");
    return 0;
}

static int resolve_cwd(const struct embedded *sandbox, struct execd_job_options *options,
                       char path[PATH_MAX], struct execd_error *error)
{
    if (!options->cwd)
        options->cwd = options->mount_namespace ? "/" : sandbox->policy->default_cwd;
    if (options->cwd[0] == '/')
        return 0;
    if (options->mount_namespace)
        return error_set(error, EINVAL,
                         "a directory in another namespace must be an absolute path");
    if (!realpath(options->cwd, path))
        return error_system(error, errno, "cannot enter %s", options->cwd);
    options->cwd = path;
    return 0;
}

static int stream_fd(const struct execd_stream *stream)
{
    return stream->kind == EXECD_STREAM_FD ? stream->fd : -1;
}

/* An idle keeper may have retired. It then refuses the request, so trying another is safe. */
static int send_to_keeper(struct embedded_job *job, const struct job_spec *spec, const int *fds,
                          struct execd_error *error)
{
    int rc = -EPIPE, fault = 0;

    for (int tries = 0; tries < EMBEDDED_IDLE_LANES + 2 && (rc == -EPIPE || rc == -ECONNRESET);
         tries++) {
        int lane = embedded_take_lane(job->sandbox, error);

        if (lane < 0)
            return lane;
        rc = job_spec_send(lane, spec, fds);
        fault = rc < 0 ? embedded_read_parting_fault(lane, error) : 0;
        if (rc == 0)
            job->base.fd = lane;
        else
            close(lane);
    }
    if (fault)
        return fault;
    if (rc == -E2BIG)
        return error_set(error, rc, "the job is larger than the limit of %d MiB",
                         MESSAGE_MAX_BYTES >> 20);
    return rc < 0 ? error_system(error, rc, "cannot send the job to a keeper") : 0;
}

/* A job that brings its own settings for git would otherwise lose ours. */
static const char *const *keep_git_settings(struct arena *arena, const struct policy *policy,
                                            const char *const *additions)
{
    struct list whole = {0};

    if (!texts_value(additions, "GIT_CONFIG_COUNT"))
        return additions;
    list_add_all(arena, &whole, policy->environment);
    for (; *additions; additions++)
        list_set(arena, &whole, *additions);
    git_settings_add(arena, &whole);
    return list_texts(&whole);
}

static int submit(struct embedded_job *job, struct job_spec spec, struct execd_error *error)
{
    struct execd_job_options *options = &spec.options;
    const struct execd_namespace *space = options->mount_namespace;
    char cwd[PATH_MAX];
    int fds[SLOT_COUNT] = {[SLOT_IN] = stream_fd(&options->in),
                           [SLOT_OUT] = stream_fd(&options->out),
                           [SLOT_ERR] = stream_fd(&options->err),
                           [SLOT_SCRIPT] = spec.script ? spec.script_fd : -1,
                           [SLOT_MOUNT_NAMESPACE] = space ? space->mount_fd : -1,
                           [SLOT_USER_NAMESPACE] = space ? space->user_fd : -1,
                           [SLOT_SESSION] = -1,
                           [SLOT_CGROUP] = -1,
                           [SLOT_LOG] = -1,
                           [SLOT_SAVE] = spec.has_save_fd ? spec.save_fd : -1};
    int rc = resolve_cwd(job->sandbox, options, cwd, error);

    if (rc < 0)
        return rc;
    for (size_t i = 0, count = job_passed_count(&spec); i < EXECD_MAX_PASSED_FDS; i++)
        fds[SLOT_PASSED + i] = i < count ? job_passed_fd(&spec, i) : -1;
    options->name = job->name;
    spec.follows_open = job->sandbox->base.runs_at_once && job->sandbox->job_count == 1;
    spec.deadline_us = options->timeout_ms ? clock_after_ms(options->timeout_ms) : CLOCK_NEVER;
    if ((options->out.kind == EXECD_STREAM_LOG || options->err.kind == EXECD_STREAM_LOG) &&
        (fds[SLOT_LOG] = job->log_fd = io_memfd("log", NULL, 0)) < 0)
        return error_system(error, job->log_fd, "cannot make the job's log");
    if (options->cgroup &&
        (fds[SLOT_CGROUP] = io_own(open(options->cgroup, O_PATH | O_DIRECTORY | O_CLOEXEC))) < 0)
        return error_system(error, fds[SLOT_CGROUP], "cannot open the cgroup %s", options->cgroup);
    struct arena arena = {0};
    if (spec.caller_env)
        spec.base_env =
            caller_environment(&arena, job->sandbox->policy, spec.caller_env, spec.base_env);
    spec.caller_env = NULL; /* a job can read all that its shell is sent */
    options->env = keep_git_settings(&arena, job->sandbox->policy, options->env);
    rc = arena.failed ? error_no_memory(error) : 0;
    if (rc == 0 && options->session)
        rc = fds[SLOT_SESSION] =
            sessions_join(&job->sandbox->sessions, options->session, &spec.session_turn, error);
    if (rc >= 0)
        rc = send_to_keeper(job, &spec, fds, error);
    io_close(&fds[SLOT_SESSION]);
    arena_free(&arena);
    io_close(&fds[SLOT_CGROUP]);
    return rc;
}

static void destroy(struct embedded_job *job)
{
    io_close(&job->base.fd);
    io_close(&job->log_fd);
    free(job);
}

static int start(struct execd_sandbox *base, const struct job_spec *spec,
                 struct execd_job **started, struct execd_error *error)
{
    const struct execd_job_options *options = &spec->options;
    struct embedded *sandbox = (struct embedded *)base;
    struct execd_error unfollowed;
    char number[24], note[sizeof(unfollowed.message) + 64];
    int rc = check_options(sandbox, options, error);

    if (rc < 0)
        return rc;
    bool followed = embedded_follow_settings(sandbox, &unfollowed) == 0;
    snprintf(number, sizeof(number), "%ju", (uintmax_t)++sandbox->job_count);
    const char *name = options->name ? options->name : number;
    struct embedded_job *job = malloc(sizeof(*job) + strlen(name) + 1);
    if (!job)
        return error_no_memory(error);
    *job = (struct embedded_job){.base = job_of_sandbox(base),
                                 .sandbox = sandbox,
                                 .epoch = sandbox->epoch,
                                 .log_fd = -1,
                                 .runs_on = options->on_disconnect == EXECD_DISCONNECT_KEEP};
    memcpy(job->name, name, strlen(name) + 1);
    struct job_spec own = *spec;
    if (!followed && !own.options.note) {
        snprintf(note, sizeof(note), "jobs may lack your latest settings: %s", unfollowed.message);
        own.options.note = note;
    }
    rc = submit(job, own, error);
    if (rc < 0)
        destroy(job);
    else
        *started = &job->base;
    return rc;
}

static int take_result(struct embedded_job *job, struct message *message,
                       struct result_storage *storage, struct execd_error *error)
{
    enum lane_state lane;
    int rc = embedded_read_result(message, storage, &lane, &job->log_fd);

    if (rc < 0)
        return error_system(error, rc, "cannot read the job's result");
    job->runs_on = lane == LANE_KEPT;
    if (lane == LANE_KEPT)
        return 0;
    job_retire(&job->base);
    if (lane == LANE_RETIRED)
        io_close(&job->base.fd);
    embedded_return_lane(job->sandbox, io_take(&job->base.fd), job->epoch);
    return 0;
}

/* A lane keeps that as its owner, which lasts from job to job and reads as 0 once the keeper has
 * died. No signal comes of it, since the lane is not O_ASYNC and has no urgent data. */
pid_t job_keeper_pid(const struct execd_job *job)
{
    int pid = fcntl(job->fd, F_GETOWN);

    return MAX(pid, 0);
}

void job_add_note(struct execd_job *job, const char *note)
{
    struct buffer body = {0};

    pack_string(&body, note);
    if (job->backend == &embedded_backend && !body.failed)
        message_post(job->fd, &(struct message_out){WIRE_NOTE, body.data, body.length,
                                                    .flags = MSG_DONTWAIT});
    buffer_free(&body);
}

static int take_message(struct embedded_job *job, struct message *message,
                        struct result_storage *storage, struct execd_error *error)
{
    if (message->type == WIRE_RESULT)
        return take_result(job, message, storage, error);
    if (message->type == WIRE_LOG_GREW) {
        job->watching_log = false;
    } else if (message->type == WIRE_QUESTION) {
        const struct execd_sandbox *sandbox = &job->sandbox->base;
        const char *text = arena_copy(&storage->arena, message->body.next, message->body.left);

        if (sandbox->ask && text && message->fd_count == 1)
            sandbox->ask(sandbox->ask_context, job->name, text, io_take(&message->fds[0]));
    } else if (message->type == WIRE_KEEPER) {
        fcntl(job->base.fd, F_SETOWN, message->pid);
    } else if (message->type == WIRE_STARTED && message->body.left == sizeof(job->started)) {
        memcpy(&job->started, message->body.next, sizeof(job->started));
        if (job->sandbox->policy->isolation == POLICY_NAMESPACES)
            job->started.pid = job->started.pgid = message->pid;
    } else {
        int rc = wire_read_fault(message, error);

        /* To the caller, EAGAIN would say that the job still runs. */
        return rc == -EAGAIN ? -ENOMEM : rc;
    }
    return -EAGAIN;
}

/* A keeper that has left has sent a result, or its loss will be the result. */
static int tell(struct execd_job *job, enum wire_type type, uint64_t first, uint64_t second)
{
    int rc = wire_send_numbers(job->fd, type, first, second);

    return rc == -EPIPE || rc == -ECONNRESET ? 0 : rc;
}

static int stop(struct execd_job *job, int64_t grace_ms)
{
    return tell(job, WIRE_STOP, grace_ms < 0 ? 0 : (uint64_t)grace_ms + 1, 0);
}

/* The job has failed here, but its processes may live. The lane ends when they are dead. */
static void abandon(struct embedded_job *job)
{
    char byte;

    job_retire(&job->base);
    stop(&job->base, 0);
    shutdown(job->base.fd, SHUT_WR);
    for (ssize_t got = 1; got > 0 || (got < 0 && (errno == EINTR || errno == ECONNRESET));)
        got = recv(job->base.fd, &byte, sizeof(byte), 0);
    io_close(&job->base.fd);
}

static int step(struct execd_job *base, bool block, struct execd_result **result,
                struct execd_error *error)
{
    struct embedded_job *job = (struct embedded_job *)base;
    struct result_storage *storage = result_create();
    struct message message;
    int rc = -ENOMEM, received = -ENOMEM;

    while (storage && (received = message_receive(base->fd, &storage->arena, &message,
                                                  block ? 0 : MSG_DONTWAIT)) == 0) {
        rc = take_message(job, &message, storage, error);
        message_close(&message);
        if (rc != -EAGAIN)
            break;
    }
    if (received == -EAGAIN)
        rc = -EAGAIN;
    else if (received == -EPIPE || (received == 0 && rc == -EOWNERDEAD))
        rc = embedded_report_loss(job->sandbox, received ? NULL : &job->epoch, error);
    else if (received < 0)
        rc = error_system(error, received, "cannot hear from the job's keeper");

    if (rc == 0)
        *result = &storage->result;
    else
        execd_result_free(storage ? &storage->result : NULL);
    if (rc < 0 && rc != -EAGAIN)
        abandon(job);
    return rc;
}

static int send_signal(struct execd_job *job, int signal)
{
    return tell(job, WIRE_SIGNAL, (uint64_t)signal, 0);
}

static int resize(struct execd_job *job, uint16_t rows, uint16_t columns)
{
    return tell(job, WIRE_RESIZE, rows, columns);
}

static int get_started(const struct execd_job *base, struct execd_started *started)
{
    *started = ((const struct embedded_job *)base)->started;
    return started->pid ? 0 : -EAGAIN;
}

static const char *get_name(const struct execd_job *base)
{
    return ((const struct embedded_job *)base)->name;
}

static int read_log(struct execd_job *base, uint64_t offset, void *data, size_t size,
                    struct execd_log_chunk *chunk)
{
    struct embedded_job *job = (struct embedded_job *)base;

    *chunk = (struct execd_log_chunk){0};
    int rc = job->log_fd < 0 ? 0 : spool_read_log(job->log_fd, offset, data, size, chunk);
    if (rc == 0 && base->fd >= 0 && !job->watching_log &&
        chunk->offset + chunk->length == chunk->total)
        job->watching_log = wire_send_numbers(base->fd, WIRE_WATCH_LOG, chunk->total, 0) == 0;
    return rc;
}

static void free_job(struct execd_job *base, bool inherited)
{
    struct embedded_job *job = (struct embedded_job *)base;

    job->runs_on |= inherited;
    if (base->fd >= 0 && !job->runs_on)
        stop(base, -1);
    /* A line that ends just now, with leftovers, gives two results. */
    for (bool waiting = !job->runs_on; waiting && base->fd >= 0;) {
        struct execd_result *result = NULL;

        step(base, true, &result, NULL);
        execd_result_free(result);
    }
    destroy(job);
}

static int list_sessions(struct execd_sandbox *base, struct session_list *list,
                         struct execd_error *error)
{
    return sessions_list(&((struct embedded *)base)->sessions, list, error);
}

static int end_session(struct execd_sandbox *base, const char *name, struct execd_error *error)
{
    return sessions_end(&((struct embedded *)base)->sessions, name, error);
}

const struct backend embedded_backend = {
    .start = start,
    .step = step,
    .signal = send_signal,
    .stop = stop,
    .resize = resize,
    .started = get_started,
    .name = get_name,
    .read_log = read_log,
    .free_job = free_job,
    .list_sessions = list_sessions,
    .end_session = end_session,
    .change_grants = embedded_change_grants,
    .close = embedded_close,
};
